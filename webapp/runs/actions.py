"""What a coordinator does to a run."""

import shutil
import uuid
from collections.abc import Sequence

from django.db import transaction

from federation.checkins import OPEN, RunStatus
from federation.plans import Member, Plan
from inference.errors import Refused
from webapp.errors import Conflict
from webapp.events.actions import publish
from webapp.events.models import Topic
from webapp.runs.models import Participation, Run
from webapp.sites.models import Site


@transaction.atomic
def plan_run(task: str, rounds: int, sites: Sequence[Site] | None = None) -> Run:
    """Put a plan before the sites' admins. Unless sites are named, the roster is every site that has joined."""
    roster = sorted(set(Site.objects.joined() if sites is None else sites), key=lambda site: site.node)
    if not roster:
        raise Refused("A run needs at least one site that has joined.")
    members = tuple(Member(node=site.node, name=site.name, key=site.key) for site in roster)
    plan = Plan(run=str(uuid.uuid4()), task=task, rounds=rounds, roster=members)
    run = Run.objects.create(id=uuid.UUID(plan.run), task=task, plan=plan.model_dump(mode="json"), plan_hash=plan.hash)
    Participation.objects.bulk_create(Participation(run=run, site=site, key=site.key) for site in roster)
    announce(run)
    return run


@transaction.atomic
def start(run: Run) -> Run:
    run = Run.objects.select_for_update().get(pk=run.pk)
    if run.status != RunStatus.PLANNED:
        raise Conflict(f"This run is {run.status}, so it cannot be started.")
    enrolled, needed = run.enrolled().count(), run.parsed_plan.threshold
    if enrolled < needed:
        raise Conflict(f"The plan needs {needed} enrolled and has {enrolled}. Wait, or plan a run with fewer sites.")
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
