import time
from contextlib import closing, suppress
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone
from pydantic import ValidationError

from federation.checkins import Bulletin, CheckIn, Joining
from federation.diagnosis import Fault, Stage, diagnose
from federation.invitations import Invitation
from federation.link import Link, LinkError
from inference.errors import Refused
from webapp.egress.actions import record_check_in, record_joining
from webapp.enrollments import actions as enrollments
from webapp.errors import Conflict
from webapp.events.actions import publish
from webapp.events.models import Topic
from webapp.global_models.actions import has_model_of, install
from webapp.global_models.serving import newest_runs
from webapp.membership.headcounts import headcounts
from webapp.membership.models import Membership, Policy

OTHER_RELEASE = "The coordinator runs a release of Wardround that this site does not understand."
FETCHING_SECONDS = 10  # between check-ins during a download


def join(invitation: str) -> Membership:
    """Join a federation, or take a new invitation from the same coordinator, as after it has moved."""
    parsed = Invitation.parse(invitation)
    coordinator = parsed.coordinator
    if Membership.objects.exclude(key=coordinator.key).exists():
        raise Conflict("This site belongs to another federation. Leave that one first.")
    membership = Membership(
        id=1, url=coordinator.url, key=coordinator.key, ca=coordinator.ca or "", joined=timezone.now()
    )
    record_joining(coordinator.url, Joining(secret=parsed.secret))
    try:
        with closing(membership.link()) as link:
            membership.name = link.join(parsed.secret).name
    except LinkError as error:
        raise Refused(diagnose(error).detail) from None
    membership.last_contact = timezone.now()
    membership.save()
    enrollments.restart_training()
    publish(Topic.ENROLLMENTS, None, "membership")
    return membership


def leave() -> None:
    """Stop all contact with the coordinator. Models that the site has received stay."""
    if not (membership := Membership.objects.first()):
        return
    with transaction.atomic():
        enrollments.withdraw_from_all()
        Membership.objects.all().delete()
        publish(Topic.ENROLLMENTS, None, "membership")
    # A check-in that names no run withdraws from all. Leaving does not depend on its being heard.
    with suppress(LinkError, ValidationError), closing(membership.link()) as link:
        _call(membership, link)


def find_fault(membership: Membership) -> Fault | None:
    """Check in over a new connection, and say where that fails."""
    try:
        with closing(membership.link()) as link:
            _call(membership, link)
    except LinkError as error:
        return diagnose(error)
    except ValidationError:
        return Fault(Stage.COORDINATOR, OTHER_RELEASE)
    return None


@transaction.atomic
def set_policy(**fields: Any) -> Policy:
    threads = Policy.current().threads
    policy = Policy(id=1, **fields)
    policy.save()
    if policy.threads != threads:
        enrollments.restart_training()
    publish(Topic.ENROLLMENTS, None, "policy")
    return policy


def check_in(membership: Membership, link: Link, refused: dict[UUID, str]) -> None:
    """Tell the coordinator where this site stands, learn of runs, and fetch new models.

    `refused` gathers the models that this site cannot serve, with the reason, so that each is fetched once.
    """
    problems = []
    try:
        bulletin = _call(membership, link)
        Membership.objects.update(last_contact=timezone.now())
        for news in bulletin.runs:
            try:
                enrollments.note(news)
            except Refused as refusal:
                problems.append(str(refusal))
        for run in bulletin.models:
            try:
                if run not in refused and not has_model_of(run):  # it is offered until it has been checked
                    install(run, _fetch_model(membership, link, run))
            except Refused as refusal:
                refused[run] = f"The model of run {str(run)[:8]} is not served. {refusal}"
        problems += [refused[run] for run in bulletin.models if run in refused]
    except LinkError as error:
        problems.append(diagnose(error).detail)
    except ValidationError:
        problems.append(OTHER_RELEASE)
    if (problem := "\n".join(problems)) != membership.problem:
        Membership.objects.update(problem=problem)
        publish(Topic.ENROLLMENTS, None, "membership")


def _fetch_model(membership: Membership, link: Link, run: UUID) -> bytes:
    """A site that fell silent meanwhile would count as offline, and the run would finish without it."""
    heard = time.monotonic()

    def stay_online() -> None:
        nonlocal heard
        if time.monotonic() - heard >= FETCHING_SECONDS:
            _call(membership, link)
            Membership.objects.update(last_contact=timezone.now())
            heard = time.monotonic()

    return link.model(run, stay_online)


def _call(membership: Membership, link: Link) -> Bulletin:
    policy = Policy.current()
    news = CheckIn(
        standings=enrollments.standings(),
        models=newest_runs(),
        hours=policy.hours,
        resting=policy.resting,
        headcounts=headcounts() if policy.shares_counts else None,
    )
    record_check_in(membership.url, news)
    return link.check_in(news)
