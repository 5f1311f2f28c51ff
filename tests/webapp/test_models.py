"""Which model a site serves. The check runs in this process; tests/end_to_end has it in its child."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from pydantic_core import to_jsonable_python

from inference.evaluation.figures import Evaluation
from inference.evaluation.intervals import Figure
from tests.webapp.received import TASK, model_file, receive, with_patients
from tests.webapp.studies import analysed, scored
from webapp.global_models.actions import has_model_of
from webapp.global_models.serving import newest_runs, served_version
from workers.app import app
from workers.children import vetting
from workers.supervision import Child, ChildDied


@pytest.fixture
def check(monkeypatch):
    app.loader.import_default_modules()
    monkeypatch.setattr(
        Child, "call", lambda self, name, given, **_: to_jsonable_python(vetting.measure(None, **given))
    )

    def run(version):
        app.tasks["measure_model"].run(version)
        return version

    return run


@pytest.fixture
def checked(check):
    return lambda skill, **card: check(receive(skill, **card)[0])


def shown(client, version):
    return client.get(f"/api/v1/models/{version}/").json()


def do(client, version, action):
    return client.post(f"/api/v1/models/{version}/{action}/")


def test_a_run_is_named_to_the_coordinator_only_once_its_model_is_decided_on(check):
    version, run = receive(1)
    assert (has_model_of(run), newest_runs(), served_version(TASK)) == (True, (), "")
    check(version)
    assert (newest_runs(), served_version(TASK)) == ((run,), version)


def test_a_model_that_does_worse_here_is_held_back_with_the_reason_and_keeps_no_run_open(admin, check, checked):
    with_patients()
    good = checked(1)
    bad, run = receive(-1)
    check(bad)
    assert (served_version(TASK), newest_runs(), shown(admin, bad)["status"]) == (good, (run,), "held_back")
    assert f"for model {good}: worse beyond noise" in shown(admin, bad)["reason"]
    assert "Accuracy" in admin.get(f"/models/{bad}/beside/{good}/").text
    assert checked(2) == served_version(TASK)  # a tie


def test_a_model_that_does_worse_on_federated_validation_is_held_back(admin, checked):
    evaluation = Evaluation(patients=200, auroc=Figure(value=0.6, low=0.55, high=0.65))
    version = checked(1, metric=0.6, base="0" * 12, base_metric=0.9, evaluation=evaluation)
    assert (served_version(TASK), "federated validation" in shown(admin, version)["reason"]) == ("", True)
    assert do(admin, version, "accept").json()["served"]


def test_a_model_that_cannot_be_checked_is_held_back_until_it_can(admin, check, monkeypatch):
    def die(*_, **__):
        raise ChildDied("It was killed.")

    with_patients(20)
    version, run = receive(1)
    with monkeypatch.context() as patch:
        patch.setattr(Child, "call", die)
        check(version)
    assert (shown(admin, version)["reason"], newest_runs()) == ("It could not be checked. It was killed.", (run,))
    do(admin, version, "measure")
    assert check(version) == served_version(TASK)


def test_a_trials_model_is_never_served(admin, check):
    version, run = receive(1, trial=True)
    assert newest_runs() == (run,)
    check(version)
    assert [do(admin, version, action).status_code for action in ("pin", "accept")] == [409, 409]
    assert served_version(TASK) == ""


def test_a_pin_holds_against_newer_models_until_it_is_lifted(admin, checked):
    first = checked(1)
    assert do(admin, first, "pin").json()["pinned"]
    second = checked(2)
    assert served_version(TASK) == first
    admin.delete(f"/api/v1/models/{first}/pin/")
    assert served_version(TASK) == second


def test_a_rollback_serves_the_model_before_and_lets_newer_ones_through(admin, checked):
    first, second = checked(1), checked(2)
    assert do(admin, first, "roll-back").status_code == 409
    assert do(admin, second, "roll-back").json()["status"] == "rolled_back"
    assert served_version(TASK) == first
    assert checked(3) == served_version(TASK)


def test_the_same_model_from_a_second_run_ends_that_run_too(check, checked):
    version = checked(1)
    again, run = receive(1)
    assert (again, newest_runs(), served_version(TASK)) == (version, (run,), version)


def test_a_model_is_exported_and_imported_with_its_card(admin, check):
    def send(content):
        return admin.post("/api/v1/models/import/", {"file": SimpleUploadedFile("m.safetensors", content)})

    content = model_file(1, notes=("<b>A note.</b>",)).read_bytes()
    assert "damaged" in send(content[:-4] + b"oops").json()["detail"]
    version = send(content).json()["version"]
    assert (served_version(TASK), send(content).status_code) == ("", 409)
    assert (check(version), newest_runs()) == (served_version(TASK), ())
    assert admin.get(f"/api/v1/models/{version}/export/").content == content
    assert "&lt;b&gt;A note." in admin.get(f"/models/{version}/").text


def test_a_starter_has_a_card_and_can_be_pinned_but_not_rolled_back(admin):
    starter = served_version("chest-xray")
    assert "starter model" in admin.get(f"/models/{starter}/").text
    assert (do(admin, starter, "pin").json()["pinned"], do(admin, starter, "roll-back").status_code) == (True, 409)


def test_a_result_says_how_its_model_did_at_this_hospital(clinician, checked):
    with_patients()
    study = analysed(clinician, scored(checked(1), decline=0.9), task=TASK)
    clinician.post(f"/api/v1/studies/{study.pk}/label/", {"agree": True})
    page = clinician.get(f"/studies/{study.pk}/").text
    assert "At this hospital, on 40 held-out patients: an AUROC of 0.9" in page
    assert "agreed with 1 of its 1" in page
