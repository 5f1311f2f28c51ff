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
def plan_run(
    task: str, rounds: int, deadline: int, sites: Sequence[Site] | None = None, evaluators: Sequence[Site] = ()
) -> Run:
    """Put a plan before the sites' admins."""
    sites = trainers(sites, evaluators)
    plan = Plan(run=str(uuid.uuid4()), task=task, rounds=rounds, roster=members(sites, evaluators))
    run = Run.objects.create(
        id=uuid.UUID(plan.run), task=task, plan=plan.model_dump(mode="json"), plan_hash=plan.hash, deadline=deadline
    )
    Participation.objects.bulk_create(Participation(run=run, site=one, key=one.key) for one in {*sites, *evaluators})
    announce(run)
    return run


def trainers(sites: Sequence[Site] | None, evaluators: Sequence[Site]) -> list[Site]:
    """Unless sites are named, all that have joined."""
    training = [
        site for site in dict.fromkeys(Site.objects.joined() if sites is None else sites) if site not in evaluators
    ]
    if not training:
        raise Refused("A run needs at least one site that has joined and trains.")
    return training


def members(sites: Sequence[Site], evaluators: Sequence[Site]) -> tuple[Member, ...]:
    """A site that is named in both only evaluates."""
    roster = sorted({*sites, *evaluators}, key=lambda site: site.node)
    return tuple(Member(node=one.node, name=one.name, key=one.key, evaluates_only=one in evaluators) for one in roster)


@transaction.atomic
def start(run: Run) -> Run:
    run = Run.objects.select_for_update().get(pk=run.pk)
    if run.status != RunStatus.PLANNED:
        raise Conflict(f"This run is {run.status}, so it cannot be started.")
    enrolled, needed = run.enrolled_trainers(), run.parsed_plan.threshold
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
