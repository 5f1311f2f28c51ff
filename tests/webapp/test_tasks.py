"""What the Celery tasks make of a child that fails. The child's own failures are in tests/workers."""

import uuid

import pytest

from inference.errors import Refused
from tests.webapp.studies import upload
from webapp.accounts.models import User
from webapp.datasets.models import Dataset
from webapp.enrollments.models import Enrollment
from webapp.membership.models import Membership
from webapp.runs.models import Run
from webapp.runs.planning import plan_run
from webapp.sites.models import Site
from webapp.studies.models import Analysis, Study
from workers.app import app
from workers.supervision import Child, ChildDied, ChildFailed, OverLimit


@pytest.fixture
def work(monkeypatch):
    """Runs a job's task with this function in place of its child."""
    app.loader.import_default_modules()

    def run(job, child):
        monkeypatch.setattr(Child, "call", lambda self, name, given, progress=None, **_: child(given, progress))
        app.tasks[job.task_name].run(job.pk)
        job.refresh_from_db()

    return run


def raising(error, *reports):
    def child(arguments, progress):
        if reports:
            progress(*reports)
        raise error

    return child


@pytest.mark.parametrize(
    ("child", "status"),
    [
        (raising(OverLimit("Too much."), "Reading the files"), "refused"),
        (raising(OverLimit("Too much.")), "failed"),
        (raising(ChildDied("Too much."), "Reading the files"), "failed"),
        (raising(Refused("Too much.")), "failed"),
    ],
)
def test_a_study_is_blamed_only_for_its_own_size(work, child, status):
    study = Study.objects.create(uploader=User.objects.create())
    analysis = Analysis.objects.create(study=study, task="chest-xray")
    work(analysis, child)
    assert (analysis.status, analysis.result["scores"]) == (status, {})
    assert "Too much." in analysis.result["reason"]


def test_an_import_that_cannot_begin_fails_and_can_be_made_again(work, admin):
    dataset = Dataset.objects.create(name="d", task="phantom")
    work(dataset, raising(ChildFailed("The weights are missing.")))
    assert (dataset.status, dataset.reason) == ("failed", "The weights are missing.")
    assert admin.post(f"/api/v1/datasets/{dataset.pk}/retry/").json()["status"] == "queued"


def test_a_fault_at_the_coordinator_keeps_the_run_and_its_checkpoint(work):
    Site.objects.create(name="A", status="joined", key="0" * 64)
    run = plan_run("phantom", rounds=3)
    Run.objects.update(status="running")
    run.folder.mkdir(parents=True)
    work(run, raising(ChildFailed("The disk is full.")))
    assert (run.status, run.folder.exists()) == ("running", True)
    assert "The disk is full." in run.reason


def test_a_site_whose_client_keeps_dying_pauses_and_says_why(work):
    Membership.objects.create(id=1, url="https://localhost", key="0" * 64, joined="2020-01-01T00:00Z")
    enrollment = Enrollment.objects.create(id=uuid.uuid4(), plan={}, status="enrolled", run_status="running")
    work(enrollment, raising(ChildDied("It was killed.")))
    assert (enrollment.status, enrollment.problem) == ("paused", "It was killed.")


def test_a_study_that_is_deleted_while_it_is_analysed_leaves_no_files(work, clinician):
    study = Study.objects.get(pk=upload(clinician).json()["id"])

    def child(arguments, progress):
        clinician.delete(f"/api/v1/studies/{study.pk}/")
        (arguments["folder"] / "late.safetensors").touch()
        return {"result": {"status": "done"}, "patient": {"id": "p1"}}

    with pytest.raises(Analysis.DoesNotExist):
        work(study.latest, child)
    assert not study.folder.exists()
