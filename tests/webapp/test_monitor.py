from datetime import timedelta

import numpy as np
import pytest
from django.utils import timezone

from webapp.studies.models import Analysis, Label, Study

COUNT = 60


def period(user, weeks_ago, *, score=0.3, refused=3, agreed=50, model="a"):
    """So many scored and reviewed studies, and some refusals."""
    studies = Study.objects.bulk_create(Study(uploader=user) for _ in range(COUNT + refused))
    scores = score + 0.15 * np.sin(weeks_ago + np.arange(COUNT))
    fields = [{"status": "done", "score": one, "model": model} for one in scores]
    fields += [{"status": "refused", "result": {"reason": "It is a knee."}}] * refused
    made = Analysis.objects.bulk_create(
        Analysis(study=study, task="chest-xray", **one) for study, one in zip(studies, fields, strict=True)
    )
    Label.objects.bulk_create(
        Label(study=one.study, task=one.task, analysis=one, labels=[], agrees=number < agreed, clinician=user)
        for number, one in enumerate(made[:COUNT])
    )
    then = timezone.now() - timedelta(weeks=weeks_ago)
    for number, one in enumerate(made):
        one.created = then + timedelta(microseconds=number)
    Analysis.objects.bulk_update(made, ["created"])
    Label.objects.filter(study__in=studies).update(updated=then)


@pytest.mark.parametrize(
    ("lately", "change"),
    [
        ({}, None),
        ({"refused": 40}, "Refusals have risen from 5% to 40%"),
        ({"score": 0.5}, "have drifted"),
        ({"score": 0.5, "model": "b"}, None),
        ({"agreed": 25}, "agreement has fallen from 83% to 42%"),
        ({"agreed": 60}, None),
    ],
)
def test_the_monitor_names_what_has_moved_beyond_noise(admin, lately, change):
    period(admin.user, 10)
    period(admin.user, 1, **lately)
    changes = admin.get("/api/v1/monitor/chest-xray/").json()["changes"]
    assert [change in one for one in changes] == [True] if change else changes == []


def test_analyses_and_reviews_are_counted_by_week(admin):
    assert "Once studies have been analysed" in admin.get("/monitor/").text
    period(admin.user, 2)
    period(admin.user, 40)
    shown = admin.get("/api/v1/monitor/chest-xray/").json()
    week = shown["weeks"][-3]
    assert [week[count] for count in ("analyses", "refused", "reviewed", "agreed")] == [63, 3, 60, 50]
    assert week["mean_score"] == pytest.approx(0.3, abs=0.05)
    assert sum(one["analyses"] for one in shown["weeks"]) == 63
    assert shown["refusals"] == [{"reason": "It is a knee.", "count": 3}]
    assert "83%" in admin.get("/monitor/").text
