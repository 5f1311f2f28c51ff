import uuid
from pathlib import Path

import pytest

from federation.checkins import RunNews
from federation.own_results import OwnResults
from federation.plans import Member, Plan
from inference.errors import Refused
from inference.examples import Example, Split, save_manifest
from inference.prepared import VERSION
from inference.tasks import TASKS
from tests.webapp.test_evaluation_part import evaluation_of
from webapp.datasets.models import Dataset
from webapp.enrollments import actions
from webapp.enrollments.models import Enrollment

RUN = uuid.UUID(int=7)
FIT = {"name": "d", "task": "phantom", "status": "ready", "patients": 10, "preprocessing": VERSION}


@pytest.fixture
def plan(settings):
    me = Member(node=2, name="Here", key=settings.HOME.signing_key().public)
    plan = Plan(run=str(RUN), task="phantom", rounds=2, roster=(me,))
    hear(plan, "planned")
    return plan


def hear(plan, status, run=RUN):
    actions.note(RunNews(run=run, plan=plan.model_dump(mode="json"), status=status, round=0))


def dataset(**changes):
    return Dataset.objects.create(**FIT | changes)


def decide(client, decision, **fields):
    return client.post(f"/api/v1/enrollments/{RUN}/{decision}/", fields)


def enroll(client, plan, **changes):
    return decide(client, "enroll", plan_hash=plan.hash, dataset=dataset(**changes).pk)


def test_the_plan_is_shown_in_words_before_approval(admin, plan):
    page = admin.get(f"/enrollments/{RUN}/").text
    assert plan.hash in page
    assert "masking hides nothing" in page
    assert not Enrollment.claim(RUN)


def test_a_site_trains_only_while_enrolled_in_a_running_run(admin, plan):
    assert enroll(admin, plan).json()["status"] == "enrolled"
    assert not Enrollment.claim(RUN)
    hear(plan, "running")
    assert Enrollment.claim(RUN)
    assert decide(admin, "pause").json()["status"] == "paused"
    assert not Enrollment.claim(RUN)
    assert decide(admin, "resume").json()["status"] == "enrolled"
    assert Enrollment.claim(RUN)
    assert decide(admin, "withdraw").json()["status"] == "withdrawn"
    assert enroll(admin, plan).status_code == decide(admin, "resume").status_code == 409


def test_resuming_is_no_way_around_approving(admin, plan):
    assert decide(admin, "resume").status_code == 409
    assert decide(admin, "decline").json()["status"] == "declined"
    assert decide(admin, "resume").status_code == 409
    assert enroll(admin, plan).status_code == 200


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"patients": 9}, "at least 10 patients"),
        ({"task": "alzheimer"}, "for alzheimer"),
        ({"status": "running"}, "finished"),
        ({"preprocessing": VERSION - 1}, "under this release"),
    ],
)
def test_an_unfit_dataset_is_refused(admin, plan, changes, cause):
    assert cause in enroll(admin, plan, **changes).json()["detail"]


def test_a_table_must_have_the_plans_columns(admin, settings):
    me = Member(node=2, name="Here", key=settings.HOME.signing_key().public)
    plan = Plan(run=str(RUN), task="brain-age", rounds=1, roster=(me,))
    hear(plan, "planned")
    *others, last = plan.recipe.columns
    assert f"needs {last} for nine in ten" in enroll(admin, plan, task="brain-age", measures=others).json()["detail"]
    assert f"needs {last} for nine in ten" in admin.get(f"/enrollments/{RUN}/").text
    assert enroll(admin, plan, task="brain-age", measures=[*others, last, "other"]).status_code == 200


def test_the_time_that_a_plan_takes_follows_the_dataset_and_the_thread_limit(admin, plan, monkeypatch):
    def seconds():
        return [one["seconds"] for one in admin.get(f"/api/v1/enrollments/{RUN}/datasets/").json()["results"]]

    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(8))
    for slices in (1, 20):
        studies = [Example(Path("unread"), str(n), ("lesion",), Split.TRAIN, slices=slices) for n in range(500)]
        save_manifest(dataset().manifest, studies)
    volumes, images = seconds()
    assert volumes == pytest.approx(20 * images)
    admin.put("/api/v1/policy/", {"threads": 1})
    assert seconds() == pytest.approx([8 * volumes, 8 * images])
    assert "10 patients, about 23 min" in admin.get(f"/enrollments/{RUN}/").text


def test_a_site_keeps_its_own_results_when_the_run_ends(admin, plan):
    enroll(admin, plan)
    federated, siloed = (evaluation_of(TASKS["phantom"], noise) for noise in (1, 3))
    OwnResults(federated=federated, siloed=siloed).save(Enrollment.objects.get().folder)
    hear(plan, "finished")
    assert admin.get(f"/api/v1/enrollments/{RUN}/").json()["results"]["siloed"] == siloed.model_dump(mode="json")
    assert f"{siloed.auroc.value:.3f}" in admin.get(f"/enrollments/{RUN}/").text


def test_the_coordinator_cannot_replace_a_plan_or_reopen_a_run(admin, plan):
    longer = plan.model_copy(update={"rounds": 100})
    hear(longer, "planned")
    assert "not the hash" in enroll(admin, longer).json()["detail"]
    enroll(admin, plan)
    hear(plan, "stopped")
    hear(plan, "running")
    stored = Enrollment.objects.get()
    assert (stored.parsed_plan, stored.run_status) == (plan, "stopped")


def test_a_plan_for_another_site_or_run_is_refused(plan):
    other = uuid.UUID(int=8)
    stranger = plan.model_copy(update={"run": str(other), "roster": (Member(node=2, name="There", key="0" * 64),)})
    for wrong in (plan, stranger, plan.model_copy(update={"run": str(other), "task": "unheard-of"})):
        with pytest.raises(Refused, match="not for this site"):
            hear(wrong, "planned", other)


def test_a_dataset_cannot_be_deleted_from_under_a_run(admin, plan):
    path = f"/api/v1/datasets/{enroll(admin, plan).json()['dataset']}/"
    assert admin.delete(path).status_code == 409
    decide(admin, "withdraw")
    assert admin.delete(path).status_code == 204
