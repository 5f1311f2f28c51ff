"""A site's training hours, thread limit and headcounts, and what the coordinator makes of them."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from federation.checkins import Bulletin, CheckIn, Headcount
from federation.hours import DAY, Hours, shared_minutes
from tests.webapp.roster import Roster
from webapp.membership.models import Policy

NIGHTS = {"training_from": "20:00", "training_until": "06:00", "time_zone": "Europe/Paris"}
MINUTES = st.integers(0, DAY - 1)


@given(MINUTES, MINUTES)
def test_hours_hold_the_minutes_from_their_start_up_to_their_end(start, end):
    hours, rest = Hours(start=start, end=end), Hours(start=end, end=start)
    assert start in hours
    assert shared_minutes([hours], 1) == ((end - start) % DAY or DAY)
    assert shared_minutes([hours, rest], 1) == DAY
    assert shared_minutes([hours, rest], 2) == (DAY if start == end else 0)


@pytest.mark.parametrize(
    ("month", "hour", "resting"), [(1, 18, True), (1, 19, False), (7, 18, False), (1, 4, False), (7, 4, True)]
)
def test_training_hours_are_local_and_follow_summer_time(admin, monkeypatch, month, hour, resting):
    assert admin.put("/api/v1/policy/", NIGHTS).status_code == 200
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2027, month, 15, hour, 30, tzinfo=UTC))
    assert Policy.current().resting == resting
    assert admin.put("/api/v1/policy/", {}).status_code == 200
    assert not Policy.current().resting


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"training_until": ""}, "two different times"),
        ({"training_until": "20:00:30"}, "two different times"),
        ({"time_zone": "Paris"}, "not a time zone"),
        ({"threads": 0}, "greater than"),
    ],
)
def test_a_policy_that_makes_no_sense_is_refused(admin, change, cause):
    response = admin.put("/api/v1/policy/", NIGHTS | change)
    assert (response.status_code, cause in response.text) == (400, True)
    assert admin.get("/api/v1/policy/").json()["training_from"] is None


def test_the_forecast_adds_up_rounded_counts_and_finds_the_shared_hours(coordinator):
    roster = Roster(coordinator, "ABCDE")
    for name, lesions, hours in (("A", 3, (18, 6)), ("B", 27, (22, 8)), ("E", 500, (0, 0))):
        count = Headcount.of(lesions + 44, {"lesion": lesions, "no_lesion": 44})
        roster.check_in(name, headcounts={"phantom": count}, hours=Hours(start=hours[0] * 60, end=hours[1] * 60))
    roster.check_in("C", headcounts={})
    forecast = coordinator.get("/api/v1/runs/forecast/", {"task": "phantom", "evaluators": roster.ids("E")}).json()
    assert forecast == {
        **{"trainers": 4, "threshold": 3, "dropouts": 1, "hours_with_quorum": 14, "hours_with_all": 8},
        **{"sharing": 3, "without_data": ["C"], "patients": {"at_least": 110, "at_most": 128}},
        "classes": {"lesion": {"at_least": 20, "at_most": 38}, "no_lesion": {"at_least": 80, "at_most": 98}},
    }


def test_a_resting_site_is_not_asked(coordinator):
    roster = Roster(coordinator, "ABC")
    roster.start("ABC")
    roster.tell("B", resting=True)
    assert (roster.present, roster.shown["sites"][1]["state"]) == ("AC", "resting")


def test_installations_of_two_releases_still_understand_each_other():
    older = CheckIn.model_validate({"standings": [], "models": []})
    assert CheckIn.model_validate({"standings": [], "models": [], "added_later": 1}) == older
    assert Bulletin.model_validate({"runs": [], "models": [], "added_later": 1}).runs == ()
