import subprocess
import sys

import pytest
from pydantic import ValidationError

from federation.plans import Member, Plan
from inference.models.recipes import Recipe


def roster(sites):
    return tuple(Member(node=node, name=f"Site {node}", key=f"{node:064x}") for node in range(2, sites + 2))


def plan(sites=4, **changes):
    return Plan(**{"run": "one", "task": "phantom", "rounds": 3, "roster": roster(sites)} | changes)


def test_the_threshold_is_a_majority_of_at_least_three():
    assert [plan(sites).threshold for sites in (1, 2, 3, 4, 5, 6, 9)] == [1, 2, 3, 3, 3, 4, 5]


def test_the_hash_survives_the_wire_and_covers_the_recipe():
    assert Plan.model_validate_json(plan().model_dump_json()).hash == plan().hash
    assert plan(recipe=Recipe(apply_mask=False)).hash != plan().hash


@pytest.mark.parametrize("changes", [{"task": "unknown"}, {"roster": roster(2) * 2}, {"recipe": {"backbone": "x"}}])
def test_a_plan_that_cannot_run_is_invalid(changes):
    with pytest.raises(ValidationError):
        plan(**changes)


@pytest.mark.parametrize(
    ("sites", "words"), [(1, "masking hides nothing"), (2, "can subtract its own part"), (4, "at least 3 of the 4")]
)
def test_a_plan_says_what_its_size_exposes(sites, words):
    assert words in " ".join(plan(sites).what_leaves())


def test_the_web_process_needs_no_flower_and_the_coordinator_no_torch():
    script = """
import sys, federation.plans, federation.reports, federation.mailbox, inference.models.cards
assert "flwr" not in sys.modules
import federation.coordinator
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
