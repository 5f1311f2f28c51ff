"""Searching, filtering and sorting studies, for the worklist and the API alike."""

import unicodedata

import django_filters
from django.db.models import QuerySet

from webapp.choices import task_choices
from webapp.rest import UpdatedFilter
from webapp.studies.labels import agreement
from webapp.studies.models import Analysis, Review, Status, Study, Verdict

ORDERS = {"newest": ("-created",), "urgent": ("-urgency", "-created"), "oldest": ("created",)}
# A study's score, which is at most 1, is added to these.
URGENCY: dict[str, int] = {Verdict.FINDING: 8, Verdict.INCONCLUSIVE: 6, Status.FAILED: 4, Status.REFUSED: 4}
UNREVIEWED = 2


class StudyFilter(UpdatedFilter):
    search = django_filters.CharFilter(
        method="matching", max_length=200, label="Words in the patient's name or id, the reference or the file's name"
    )
    task = django_filters.ChoiceFilter(choices=task_choices)
    order = django_filters.ChoiceFilter(method="ordered", choices=[(order, order.capitalize()) for order in ORDERS])

    class Meta:
        model = Study
        fields = ["reference", "patient_id", "status", "verdict", "review"]

    def matching(self, studies: QuerySet[Study], name: str, text: str) -> QuerySet[Study]:
        for word in _folded(text).replace(",", " ").split():
            studies = studies.filter(words__contains=word)
        return studies

    def ordered(self, studies: QuerySet[Study], name: str, order: str) -> QuerySet[Study]:
        return studies.order_by(*ORDERS[order])


def restate(study: Study, latest: Analysis) -> None:
    """Copy to a study's row what the worklist filters and sorts by."""
    study.task, study.status, study.verdict = latest.task, latest.status, latest.verdict
    study.review = _review(study, latest)
    study.urgency = _urgency(latest) if study.review == Review.OPEN else 0
    study.words = _folded(f"{study.patient_name} {study.patient_id} {study.reference} {study.source}")
    study.save(update_fields=["task", "status", "verdict", "review", "urgency", "words", "updated"])


def _review(study: Study, latest: Analysis) -> Review:
    if not (label := study.labels.filter(task=latest.task).first()):
        return Review.OPEN
    return {True: Review.AGREED, False: Review.CORRECTED, None: Review.LABELED}[agreement(latest, label.labels)]


def _urgency(latest: Analysis) -> float:
    score = 0 if latest.verdict == Verdict.ESTIMATE else latest.score or 0
    return URGENCY.get(latest.verdict or latest.status, UNREVIEWED) + score


def _folded(text: str) -> str:
    """Without case or accents. SQLite ignores case only in ASCII."""
    return "".join(
        letter for letter in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(letter)
    )
