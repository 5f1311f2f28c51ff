from contextlib import closing
from pathlib import Path

import psutil
import pytest

from inference.errors import Refused
from workers.supervision import Child, ChildDied, ChildFailed, OverLimit


@pytest.fixture
def child():
    environment = {"PYTHONPATH": f"{Path(__file__).parent}:{Path(__file__).parents[2]}"}
    with closing(Child("trouble", memory=300 * 2**20, environment=environment)) as child:
        yield child


def test_a_child_reports_and_stays_warm_through_a_refusal(child):
    reports = []
    first = child.call("pid", {}, progress=lambda *values: reports.append(values))
    with pytest.raises(Refused, match="Not this"):
        child.call("refuse", {})
    assert child.call("pid", {}) == first
    assert reports == [("half", 1)]


@pytest.mark.parametrize(
    ("function", "patience", "error", "words"),
    [
        ("crash", None, ChildDied, "without an answer"),
        ("bug", None, ChildFailed, r"its own \(KeyError\)\. The"),
        ("hang", 0.5, OverLimit, "seconds"),
        ("swell", None, OverLimit, "memory"),
    ],
)
def test_a_child_in_trouble_is_replaced(child, function, patience, error, words):
    first = child.call("pid", {})
    with pytest.raises(error, match=words):
        child.call(function, {}, patience=patience)
    assert not psutil.pid_exists(first)
    assert child.call("pid", {}) != first


def test_a_lost_lease_ends_the_child_and_removes_what_it_unpacked(child):
    folders = []

    def renew():
        raise LookupError

    first = child.call("pid", {})
    with pytest.raises(LookupError):
        child.call("hang", {}, renew=renew, progress=folders.append)
    assert not psutil.pid_exists(first)
    assert not Path(folders[0]).exists()
