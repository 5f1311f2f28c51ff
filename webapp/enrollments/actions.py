import shutil
from typing import Any

from django.conf import settings
from django.db import transaction

from federation.amendments import added_members
from federation.checkins import OPEN, Decision, RunNews, RunStatus, Standing
from federation.own_results import OwnResults
from federation.plans import Plan
from federation.private.releases import Releases
from inference.errors import Refused
from webapp.datasets import budget
from webapp.datasets.models import Dataset
from webapp.enrollments.models import Enrollment
from webapp.enrollments.offers import problem_of
from webapp.errors import Conflict
from webapp.events.actions import publish
from webapp.events.models import Topic


@transaction.atomic
def enroll(enrollment: Enrollment, plan_hash: str, dataset: Dataset) -> Enrollment:
    """Approve the plan with this hash, and offer it a dataset."""
    enrollment = Enrollment.objects.select_for_update().get(pk=enrollment.pk)
    if plan_hash != enrollment.plan_hash:
        raise Refused("That is not the hash of this run's plan. Read the plan again.")
    # All are locked, since any two may share a patient whose budget is enough for one run only.
    dataset = Dataset.objects.select_for_update().order_by("pk").in_bulk().get(dataset.pk, dataset)
    if problem := problem_of(dataset, enrollment.parsed_plan):
        raise Refused(problem)
    enrollment = _decide(enrollment, Decision.ENROLLED, (Decision.INVITED, Decision.DECLINED), dataset=dataset)
    budget.charge(dataset, enrollment.parsed_plan)
    return enrollment


def decline(enrollment: Enrollment) -> Enrollment:
    return _decide(enrollment, Decision.DECLINED)


def pause(enrollment: Enrollment) -> Enrollment:
    return _decide(enrollment, Decision.PAUSED)


def resume(enrollment: Enrollment) -> Enrollment:
    return _decide(enrollment, Decision.ENROLLED, (Decision.PAUSED,), problem="")


def withdraw(enrollment: Enrollment) -> Enrollment:
    return _decide(enrollment, Decision.WITHDRAWN, dataset=None)


@transaction.atomic
def answer_amendment(enrollment: Enrollment, plan_hash: str, approve: bool) -> Enrollment:
    """Approve or reject the longer roster with this hash. The site goes by it once the coordinator does."""
    enrollment = Enrollment.objects.select_for_update().get(pk=enrollment.pk)
    if not enrollment.amended_plan:
        raise Conflict("No change to this run's roster is waiting for this site.")
    if plan_hash != enrollment.amendment_hash:
        raise Refused("That is not the hash of the proposed plan. Read it again.")
    _change(enrollment, approves_amendment=approve)
    return enrollment


def withdraw_from_all() -> None:
    """Runs that the site never took part in are forgotten, so that it can be asked again if it returns."""
    Enrollment.objects.filter(run_status__in=OPEN, status__in=[Decision.INVITED, Decision.DECLINED]).delete()
    for enrollment in Enrollment.objects.select_for_update().filter(run_status__in=OPEN):
        _change(enrollment, status=Decision.WITHDRAWN, dataset=None, run_status=RunStatus.STOPPED)


def restart_training() -> None:
    """Have running clients start again, with the coordinator's present address and the site's present limits."""
    for enrollment in Enrollment.objects.filter(Enrollment.needs_work):
        enrollment.enqueue()


def standings() -> tuple[Standing, ...]:
    """Where this site stands on every run whose end it has not heard of."""
    return tuple(
        Standing(
            run=one.id,
            plan_hash=one.plan_hash,
            decision=Decision(one.status),
            stage=one.stage,
            amendment_hash=one.amendment_hash,
            approves_amendment=one.approves_amendment,
        )
        for one in Enrollment.objects.filter(run_status__in=[*OPEN, RunStatus.DELIVERING])
    )


@transaction.atomic
def note(news: RunNews) -> None:
    """Take in what the coordinator says of a run. Nothing but an approved amendment replaces an approved plan."""
    enrollment = Enrollment.objects.select_for_update().filter(pk=news.run).first()
    if enrollment and enrollment.run_status not in OPEN and news.status in OPEN:
        return  # a run that has ended cannot be opened again under its old approval
    enrollment = enrollment or _invited(news)
    if (enrollment.run_status, enrollment.round) != (news.status, news.round):
        _change(enrollment, run_status=news.status, round=news.round)
    if news.status in OPEN:
        _note_amendment(enrollment, news)


@transaction.atomic
def report(enrollment: Enrollment, **changes: Any) -> None:
    enrollment.advance(**changes)
    _announce(enrollment)


def _note_amendment(enrollment: Enrollment, news: RunNews) -> None:
    if in_force := _amendment(enrollment, news.plan):
        nothing_approved = enrollment.status in (Decision.INVITED, Decision.DECLINED)
        if nothing_approved or (enrollment.approves_amendment and enrollment.amendment_hash == in_force.hash):
            plan = in_force.model_dump(mode="json")
            _change(enrollment, plan=plan, plan_hash=in_force.hash, amendment=None, approves_amendment=None)
            if enrollment.is_training:
                enrollment.enqueue()
            in_force = None
    proposed = in_force or _amendment(enrollment, news.amendment)
    if (amendment := proposed and proposed.model_dump(mode="json")) != enrollment.amendment:
        _change(enrollment, amendment=amendment, approves_amendment=None)


def _amendment(enrollment: Enrollment, offered: dict[str, Any] | None) -> Plan | None:
    """What is offered, if it is this site's plan with a longer roster."""
    try:
        plan = Plan.model_validate(offered)
    except (ValueError, KeyError):
        return None
    return plan if added_members(enrollment.parsed_plan, plan) else None


def _invited(news: RunNews) -> Enrollment:
    try:
        plan = Plan.model_validate(news.plan)
        plan.node_of(settings.HOME.signing_key().public)
    except (ValueError, KeyError):
        plan = None
    if not plan or plan.run != str(news.run):
        raise Refused(f"Run {str(news.run)[:8]} has a plan that is not for this site, or is from another release.")
    return Enrollment(id=news.run, task=plan.task, plan=plan.model_dump(mode="json"), plan_hash=plan.hash)


@transaction.atomic
def _decide(
    enrollment: Enrollment, decision: Decision, only_from: tuple[Decision, ...] = tuple(Decision), **changes: Any
) -> Enrollment:
    enrollment = Enrollment.objects.select_for_update().get(pk=enrollment.pk)
    if enrollment.run_status not in OPEN:
        raise Conflict("This run has ended.")
    if decision not in enrollment.choices or enrollment.status not in only_from:
        raise Conflict(f"This site cannot do that, because its status in the run is “{enrollment.status}”.")
    _change(enrollment, status=decision, **changes)
    return enrollment


def _change(enrollment: Enrollment, **changes: Any) -> None:
    was_training = enrollment.is_training
    for name, value in changes.items():
        setattr(enrollment, name, value)
    if not enrollment.is_training:
        enrollment.stage, enrollment.done, enrollment.total = "", 0, 0
    if enrollment.run_status not in OPEN and (results := OwnResults.find(enrollment.folder)):
        enrollment.results = results.model_dump(mode="json")
    enrollment.save()
    if enrollment.is_training and not was_training:
        enrollment.enqueue()
    if enrollment.run_status not in OPEN:  # its folder holds the secrets of the last masked sum
        if enrollment.plan.get("privacy"):
            Releases(enrollment.folder).close()
        transaction.on_commit(lambda: shutil.rmtree(enrollment.folder, ignore_errors=True))
    _announce(enrollment)


def _announce(enrollment: Enrollment) -> None:
    shown = ("status", "run_status", "round", "stage", "done", "total")
    publish(Topic.ENROLLMENTS, enrollment.id, "enrollment", **{name: getattr(enrollment, name) for name in shown})
