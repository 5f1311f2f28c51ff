"""What a coordinator does to a run."""

import shutil

from django.db import transaction

from federation.checkins import OPEN, RunStatus
from webapp.errors import Conflict
from webapp.events.actions import publish
from webapp.events.models import Topic
from webapp.runs.models import Run


@transaction.atomic
def start(run: Run) -> Run:
    run = Run.objects.select_for_update().get(pk=run.pk)
    if run.status != RunStatus.PLANNED:
        raise Conflict(f"This run is {run.status}, so it cannot be started.")
    if shortfall := run.shortfall():
        raise Conflict(f"{shortfall} Wait, or plan a run with fewer sites.")
    set_status(run, RunStatus.RUNNING)
    run.enqueue()
    return run


@transaction.atomic
def stop(run: Run) -> Run:
    """End a run without a model."""
    run = Run.objects.select_for_update().get(pk=run.pk)
    if run.status not in OPEN:
        raise Conflict(f"This run is {run.status}, so there is nothing to stop.")
    set_status(run, RunStatus.STOPPED)
    transaction.on_commit(lambda: shutil.rmtree(run.folder, ignore_errors=True))
    return run


def set_status(run: Run, status: RunStatus, reason: str = "") -> None:
    run.status, run.reason = status, reason
    run.save(update_fields=["status", "reason", "updated"])
    announce(run)


def announce(run: Run) -> None:
    publish(Topic.RUNS, run.id, "run", status=run.status, round=run.round, reason=run.reason)
