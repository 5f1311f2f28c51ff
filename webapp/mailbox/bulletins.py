"""A site's check-in: what the coordinator takes from it, and what it answers."""

from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from federation.checkins import OPEN, Bulletin, CheckIn, Decision, RunNews, RunStatus
from inference.errors import Refused
from inference.tasks import TASKS
from webapp.events.actions import publish
from webapp.events.models import Topic
from webapp.runs.actions import set_status
from webapp.runs.models import Run
from webapp.sites.models import Site


@transaction.atomic
def answer(site: Site, check_in: CheckIn) -> Bulletin:
    site.last_seen, site.served_runs = timezone.now(), [str(run) for run in check_in.models]
    site.save(update_fields=["last_seen", "served_runs"])
    _note_standings(site, check_in)
    _finish_delivered()
    asked_about = [standing.run for standing in check_in.standings]
    on_roster = Run.objects.filter(participations__site=site, participations__key=site.key)
    runs = on_roster.filter(Q(status__in=OPEN) | Q(pk__in=asked_about)).order_by("created")
    return Bulletin(
        runs=tuple(RunNews(run=run.id, plan=run.plan, status=RunStatus(run.status), round=run.round) for run in runs),
        models=tuple(run for run in _newest_models().values() if run not in check_in.models),
    )


def model_of(run: UUID) -> bytes:
    trained = Run.objects.filter(pk=run).exclude(trained=None).first()
    if not trained:
        raise Refused("That run has no model.")
    return trained.model_file.read_bytes()


def _finish_delivered() -> None:
    """A run is finished once every site that is online serves its model, or a newer one for its task."""
    for run in Run.objects.select_for_update().filter(status=RunStatus.DELIVERING):
        newest = str(_newest_models()[run.task])
        lacking = ", ".join(site.name for site in Site.objects.online() if newest not in site.served_runs)
        if not lacking:
            set_status(run, RunStatus.FINISHED)
        elif run.reason != (reason := f"Waiting for {lacking} to take the model."):
            set_status(run, RunStatus.DELIVERING, reason)


def _note_standings(site: Site, check_in: CheckIn) -> None:
    standings = {(standing.run, standing.plan_hash): standing for standing in check_in.standings}
    for participation in site.participations.filter(key=site.key, run__status__in=OPEN).select_related("run"):
        standing = standings.get((participation.run_id, participation.run.plan_hash))
        status, stage = (standing.decision, standing.stage) if standing else (_unmentioned(participation.status), "")
        if (participation.status, participation.stage) != (status, stage):
            participation.status, participation.stage = status, stage
            participation.save(update_fields=["status", "stage"])
            participation.run.save(update_fields=["updated"])
            publish(Topic.RUNS, participation.run_id, "site", id=site.pk, status=status, stage=stage)


def _unmentioned(status: str) -> Decision:
    """A site that no longer speaks of a run that it knew has left it, as by leaving the federation and returning."""
    return Decision.INVITED if status == Decision.INVITED else Decision.WITHDRAWN


def _newest_models() -> dict[str, UUID]:
    trained = Run.objects.exclude(trained=None).order_by("-trained").values_list("id", flat=True)
    return {task: run for task in TASKS if (run := trained.filter(task=task).first())}
