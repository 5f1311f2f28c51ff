"""A site's check-in: what the coordinator takes from it, and what it answers."""

from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from federation.checkins import OPEN, Bulletin, CheckIn, Decision, RunNews, RunStatus, Standing
from inference.tasks import TASKS
from webapp.events.actions import publish
from webapp.events.models import Topic
from webapp.runs import amendments
from webapp.runs.actions import set_status
from webapp.runs.models import Participation, Place, Run
from webapp.sites.models import Site


@transaction.atomic
def answer(site: Site, check_in: CheckIn) -> Bulletin:
    _note_site(site, check_in)
    asked_about = [standing.run for standing in check_in.standings]
    parts = site.participations.filter(key=site.key).select_related("run").order_by("run__created")
    standings = {standing.run: standing for standing in check_in.standings}
    for part in parts.filter(run__status__in=OPEN).exclude(place=Place.DROPPED):
        _note_standing(part, standings.get(part.run_id))
        if part.run.status == RunStatus.PLANNED:  # a running one is amended by its worker, between rounds
            amendments.adopt_if_approved(part.run_id)
    _finish_delivered()
    current = Q(run__status__in=OPEN) & ~Q(place=Place.DROPPED)
    return Bulletin(
        runs=tuple(map(_news, parts.filter(current | Q(run__in=asked_about)))),
        models=tuple(run for run in _newest_models().values() if run not in check_in.models),
    )


def _finish_delivered() -> None:
    """A run is finished once every site that is online serves its model, or a newer one for its task."""
    for run in Run.objects.select_for_update().filter(status=RunStatus.DELIVERING):
        newest = str(_newest_models()[run.task])
        lacking = ", ".join(site.name for site in Site.objects.online() if newest not in site.served_runs)
        if not lacking:
            set_status(run, RunStatus.FINISHED)
        elif run.reason != (reason := f"Waiting for {lacking} to take the model."):
            set_status(run, RunStatus.DELIVERING, reason)


def _note_site(site: Site, check_in: CheckIn) -> None:
    told = check_in.model_dump(mode="json")
    site.last_seen, site.served_runs = timezone.now(), told["models"]
    site.training_hours, site.resting, site.headcounts = told["hours"], told["resting"], told["headcounts"]
    site.save(update_fields=["last_seen", "served_runs", "training_hours", "resting", "headcounts"])


def _note_standing(part: Participation, standing: Standing | None) -> None:
    if standing:
        amended = part.run.amended_plan
        about_amendment = amended and standing.amendment_hash == amended.hash
        now = {
            "status": _decision(part, standing),
            "stage": standing.stage,
            "plan_hash": standing.plan_hash,
            "approves_amendment": standing.approves_amendment if about_amendment else None,
        }
    else:  # a site that no longer speaks of a run that it knew has left it, as by leaving the federation and returning
        now = {"status": Decision.INVITED if part.status == Decision.INVITED else Decision.WITHDRAWN, "stage": ""}
    if any(getattr(part, name) != value for name, value in now.items()):
        Participation.objects.filter(pk=part.pk).update(**now)
        part.run.save(update_fields=["updated"])
        publish(Topic.RUNS, part.run_id, "site", id=part.site_id, status=now["status"], stage=now["stage"])


def _decision(part: Participation, standing: Standing) -> Decision:
    """A site is enrolled only in the very plan that it approved."""
    amended = part.run.amended_plan
    wanted = amended.hash if amended and part.place == Place.PROPOSED else part.run.plan_hash
    approved = (standing.plan_hash, standing.approves_amendment and standing.amendment_hash)
    taking_part = standing.decision in (Decision.ENROLLED, Decision.PAUSED)
    return Decision.INVITED if taking_part and wanted not in approved else standing.decision


def _news(part: Participation) -> RunNews:
    run = part.run
    if part.place == Place.ROSTER:
        return RunNews(
            run=run.id, plan=run.plan, amendment=run.amendment, status=RunStatus(run.status), round=run.round
        )
    if part.place == Place.PROPOSED and run.status in OPEN and run.amendment:
        return RunNews(run=run.id, plan=run.amendment, status=RunStatus(run.status), round=run.round)
    return RunNews(run=run.id, plan={}, status=RunStatus.STOPPED, round=0)


def _newest_models() -> dict[str, UUID]:
    trained = Run.objects.with_models().values_list("id", flat=True)
    return {task: run for task in TASKS if (run := trained.filter(task=task).first())}
