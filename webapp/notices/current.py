"""Notices are read from the present state, so each ends when its cause does. None names a patient."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.urls import reverse
from django.utils import timezone

from federation.checkins import OPEN, RunStatus
from webapp.accounts.access import MANAGERS, has_role
from webapp.enrollments.models import Enrollment
from webapp.global_models.models import Status
from webapp.global_models.serving import usable
from webapp.home import InstallationRole
from webapp.runs.models import Run
from webapp.sites.models import Site

HICCUP = timedelta(minutes=5)  # a run that recovers within this is not worth an email
DELIVERY = timedelta(minutes=30)  # for sites to fetch a model and check it


@dataclass(frozen=True)
class Notice:
    key: str  # the same for as long as the cause is
    kind: str
    title: str
    detail: str
    action: str
    path: str  # of the page where one acts on it
    mail_from: datetime | None = None


def notices_for(user: object) -> list[Notice]:
    """Only a site's admins and the coordinator's users can act on any."""
    return current_notices() if has_role(user, MANAGERS) else []


def current_notices() -> list[Notice]:
    if settings.ROLE == InstallationRole.COORDINATOR:
        return list(_stalled_runs())
    return [*_waiting_plans(), *_held_back_models()]


def _waiting_plans() -> Iterator[Notice]:
    for one in Enrollment.objects.filter(run_status__in=OPEN):
        if one.needs_decision:
            yield Notice(
                f"plan {one.amendment_hash or one.plan_hash}",
                "plan",
                f"A plan is waiting for your approval: {one.get_task_display()}.",
                "It adds sites to a run that this site is in." if one.amendment_hash else "",
                "Read the plan",
                reverse("enrollment", args=[one.pk]),
            )


def _held_back_models() -> Iterator[Notice]:
    superseded = usable().filter(task=OuterRef("task"), status=Status.ACCEPTED, received__gt=OuterRef("received"))
    for one in usable().filter(~Exists(superseded), status=Status.HELD_BACK, dismissed=False).defer("card"):
        title = f"A new model is held back: {one.get_task_display()}."
        yield Notice(f"model {one.version}", "model", title, one.reason, "Decide", reverse("model", args=[one.version]))


def _stalled_runs() -> Iterator[Notice]:
    for run in Run.objects.filter(status__in=[RunStatus.RUNNING, RunStatus.DELIVERING]):
        if why := _why_stalled(run):
            title, path = f"A run has stalled: {run.get_task_display()}.", reverse("run", args=[run.pk])
            yield Notice(f"run {run.pk} {run.round}", "run", title, why, "Look into it", path, run.updated + HICCUP)


def _why_stalled(run: Run) -> str:
    if run.dead:
        return "No worker is running it."
    if run.status == RunStatus.DELIVERING:
        return run.reason if run.updated < timezone.now() - DELIVERY else ""
    if not run.reason:
        return ""
    # A run that only waits for training hours goes on by itself.
    online = run.enrolled().filter(site__in=Site.objects.online())
    rests = online.filter(site__resting=True).exists() and online.count() >= run.parsed_plan.threshold
    return "" if rests else run.reason
