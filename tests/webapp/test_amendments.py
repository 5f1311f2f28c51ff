"""Adding a site to a run, at both ends."""

import uuid

import pytest

from federation.amendments import with_members
from federation.checkins import RunNews
from federation.plans import Member, Plan
from federation.reports import RoundKind
from tests.webapp.roster import Roster
from webapp.enrollments import actions
from webapp.enrollments.models import Enrollment
from webapp.jobs import LeaseLost
from webapp.runs.models import Run
from webapp.runs.progress import Progress

RUN = uuid.UUID(int=7)
NEWCOMER = Member(node=9, name="Newcomer", key="9" * 64)


@pytest.fixture
def roster(coordinator):
    """A, B and C train, and D is proposed."""
    roster = Roster(coordinator, "ABCD")
    roster.start("ABC")
    roster.longer = Plan.model_validate(roster.post("amendment/", sites=roster.ids("D")).json()["amendment"])
    return roster


def next_round_is_amended():
    try:
        Progress(Run.objects.get()).round_started(2, list(RoundKind)[-1])
    except LeaseLost:
        return True
    return False


def test_a_site_joins_between_rounds_once_all_have_approved(roster):
    longer, first = roster.longer, roster.shown["plan_hash"]
    approval = {"amendment_hash": longer.hash, "approves_amendment": True}
    assert Plan.model_validate(roster.tell("D", plan_hash=longer.hash).plan) == longer
    assert Plan.model_validate(roster.tell("A", **approval).amendment) == longer
    roster.tell("B", **approval)
    for no_approval in ({}, approval | {"approves_amendment": False}, approval | {"amendment_hash": first}):
        roster.tell("C", **no_approval)
        assert not next_round_is_amended()
    assert roster.present == "ABC"

    roster.tell("C", **approval)
    assert roster.shown["plan_hash"] == first
    assert next_round_is_amended()
    assert (roster.shown["plan_hash"], roster.shown["amendment"]) == (longer.hash, None)
    roster.tell("A", plan_hash=longer.hash)
    roster.tell("B", plan_hash=first, **approval)
    assert roster.present == "AD"  # the others have yet to hear of it
    assert {site["state"] for site in roster.shown["sites"]} == {"enrolled"}


def test_a_site_that_has_left_has_no_say(roster):
    roster.tell("D", plan_hash=roster.longer.hash)
    roster.tell("A", amendment_hash=roster.longer.hash, approves_amendment=True)
    roster.tell("B", decision="withdrawn")
    assert not next_round_is_amended()
    roster.client.post(f"/api/v1/sites/{roster.ids('C')[0]}/revoke/")
    assert next_round_is_amended()


def test_an_amendment_can_be_taken_back(roster):
    assert roster.post("amendment/", sites=roster.ids("D")).status_code == 409
    assert roster.client.delete(f"{roster.path}amendment/").json()["amendment"] is None
    assert (roster.tell("A").amendment, roster.tell("D").status) == (None, "stopped")
    assert "asked into this run before" in roster.post("amendment/", sites=roster.ids("A")).json()["detail"]
    assert "at least one site" in roster.post("amendment/").json()["detail"]


@pytest.fixture
def plan(settings):
    me = Member(node=2, name="Here", key=settings.HOME.signing_key().public)
    plan = Plan(run=str(RUN), task="phantom", rounds=2, roster=(me, Member(node=3, name="There", key="3" * 64)))
    hear(plan)
    Enrollment.objects.update(status="enrolled")
    return plan


def hear(plan, amendment=None):
    dumped = amendment and amendment.model_dump(mode="json")
    actions.note(RunNews(run=RUN, plan=plan.model_dump(mode="json"), amendment=dumped, status="running", round=1))
    return Enrollment.objects.get()


def answer(admin, plan, approve=True):
    return admin.post(f"/api/v1/enrollments/{RUN}/amendment/", {"plan_hash": plan.hash, "approve": approve})


def test_a_site_goes_by_a_longer_roster_only_once_its_admin_and_the_coordinator_do(admin, plan):
    longer = with_members(plan, [NEWCOMER])
    assert hear(plan, longer).needs_decision
    assert hear(longer).parsed_plan == plan
    assert answer(admin, plan).status_code == 400
    assert answer(admin, longer, approve=False).status_code == 200
    assert hear(longer).parsed_plan == plan
    assert answer(admin, longer).status_code == 200
    assert hear(plan, longer).parsed_plan == plan
    assert hear(longer).plan_hash == longer.hash
    assert answer(admin, longer).status_code == 409


def test_an_approval_holds_for_one_roster(admin, plan):
    longer = with_members(plan, [NEWCOMER])
    hear(plan, longer)
    answer(admin, longer)
    other = hear(with_members(plan, [NEWCOMER.model_copy(update={"key": "8" * 64})]))
    assert (other.parsed_plan, other.needs_decision) == (plan, True)


def test_nothing_but_a_longer_roster_is_an_amendment(plan):
    me, there = plan.roster
    for change in (
        {"rounds": 3, "roster": (me, there, NEWCOMER)},
        {"roster": (me,)},
        {"roster": (me, NEWCOMER)},
        {"roster": (me, there.model_copy(update={"key": "4" * 64}), NEWCOMER)},
        {"roster": (me, there.model_copy(update={"evaluates_only": True}), NEWCOMER)},
    ):
        wrong = plan.model_copy(update=change)
        assert (hear(plan, wrong).amendment, hear(wrong).amendment, hear(wrong).parsed_plan) == (None, None, plan)


def test_an_undecided_site_is_shown_the_plan_in_force(plan):
    Enrollment.objects.update(status="invited")
    longer = with_members(plan, [NEWCOMER])
    assert hear(longer).parsed_plan == longer
