"""Adding sites to a run that is under way."""

from collections.abc import Sequence
from uuid import UUID

from django.db import transaction

from federation.amendments import with_members
from federation.checkins import OPEN, Decision, RunStatus
from inference.errors import Refused
from webapp.errors import Conflict
from webapp.runs.actions import announce
from webapp.runs.models import Participation, Place, Run
from webapp.runs.planning import members
from webapp.sites.models import Site


@transaction.atomic
def propose(run: Run, sites: Sequence[Site] = (), evaluators: Sequence[Site] = ()) -> Run:
    """Put a longer roster before the new sites and those that take part. The run goes on meanwhile."""
    run = Run.objects.select_for_update().get(pk=run.pk)
    if run.status not in OPEN:
        raise Conflict(f"This run is {run.status}, so no site can join it.")
    if run.amendment:
        raise Conflict("A longer roster is already waiting for approval. Wait for it, or take it back.")
    if not (new := {*sites, *evaluators}):
        raise Refused("Name at least one site to add.")
    if known := run.participations.filter(site__in=new).first():
        raise Refused(f"{known.site} has been asked into this run before.")
    run.amendment = with_members(run.parsed_plan, members(sites, evaluators)).model_dump(mode="json")
    Participation.objects.bulk_create(
        Participation(run=run, site=one, key=one.key, place=Place.PROPOSED) for one in new
    )
    return _changed(run)


@transaction.atomic
def take_back(run: Run) -> Run:
    run = Run.objects.select_for_update().get(pk=run.pk)
    if not run.amended_plan:
        raise Conflict("No longer roster is waiting for approval.")
    run.participations.filter(place=Place.PROPOSED).update(place=Place.DROPPED)
    run.amendment = None
    return _changed(run)


def awaited(run: Run) -> list[Participation]:
    """The sites whose approval the amendment still needs: the new ones, and all that take part."""
    taking_part = (Decision.ENROLLED, Decision.PAUSED)

    def lacks(part: Participation) -> bool:
        if part.place == Place.PROPOSED:
            return part.status not in taking_part
        stays = part.place == Place.ROSTER and part.status in taking_part and part.state != "revoked"
        return stays and not part.approves_amendment

    return list(filter(lacks, run.participations.all())) if run.amended_plan else []


def adopt_if_approved(run_id: UUID) -> bool:
    if not Run.objects.filter(pk=run_id, amendment__isnull=False).exists():  # spares each round a lock
        return False
    with transaction.atomic():
        run = Run.objects.select_for_update().get(pk=run_id)
        if not run.amended_plan or awaited(run):
            return False
        run.participations.filter(place=Place.PROPOSED).update(place=Place.ROSTER)
        run.plan, run.plan_hash, run.amendment = run.amendment, run.amended_plan.hash, None
        if run.status == RunStatus.RUNNING:
            run.enqueue()
        _changed(run)
    return True


def _changed(run: Run) -> Run:
    run.participations.update(approves_amendment=None)
    run.save(update_fields=["plan", "plan_hash", "amendment", "updated"])
    announce(run)
    return Run.objects.get(pk=run.pk)
