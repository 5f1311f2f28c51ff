"""A task's analyses by week, and whether the recent ones differ from those before."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import numpy as np
from django.db.models import Avg, Case, Count, Q, QuerySet, When
from django.utils import timezone

from webapp.studies.models import UNDER_WAY, Analysis, Label, Status, Verdict

WEEKS = 26
RECENT_WEEKS = 4
FEWEST = 30  # on each side of a comparison
SAMPLE = 1000  # of a model's first scores, and of its recent ones
# A change is named if it is both this unlikely by chance and this large.
CHANCE = 0.01
LEAST_SHIFT = 0.1


@dataclass(frozen=True)
class Week:
    start: date  # a Monday, in UTC
    analyses: int = 0
    refused: int = 0
    failed: int = 0
    inconclusive: int = 0
    findings: int = 0
    mean_score: float | None = None  # as `Analysis.score`
    reviewed: int = 0  # answers that a clinician has agreed with or corrected
    agreed: int = 0


@dataclass(frozen=True)
class Refusal:
    reason: str
    count: int


@dataclass(frozen=True)
class Trends:
    task: str
    weeks: list[Week]
    refusals: list[Refusal]  # the commonest recent ones
    changes: list[str]  # what has moved beyond noise

    def total(self, count: str, *, recent: bool) -> int:
        return _total(self.weeks, count, recent=recent)


def trends(task: str) -> Trends:
    today = timezone.now().date()
    starts = [today - timedelta(days=today.weekday(), weeks=ago) for ago in reversed(range(WEEKS))]
    analyses = Analysis.objects.filter(task=task, created__gte=_midnight(starts[0])).exclude(status__in=UNDER_WAY)
    recent = analyses.filter(created__gte=_midnight(starts[-RECENT_WEEKS]))
    weeks = _weeks(analyses, task, starts)
    refused = recent.filter(status=Status.REFUSED).values_list("result__reason").annotate(count=Count("*"))
    changes = [
        _moved(weeks, "refused", "analyses", "Refusals have risen", rising=True),
        _drift(task, recent),
        _moved(weeks, "agreed", "reviewed", "Clinicians' agreement has fallen", rising=False),
    ]
    return Trends(task, weeks, [Refusal(*row) for row in refused.order_by("-count")[:5]], list(filter(None, changes)))


def _weeks(analyses: QuerySet[Analysis], task: str, starts: list[date]) -> list[Week]:
    counted = analyses.values(week=_week("created", starts)).annotate(
        analyses=Count("*"),
        refused=Count("status", Q(status=Status.REFUSED)),
        failed=Count("status", Q(status=Status.FAILED)),
        inconclusive=Count("verdict", Q(verdict=Verdict.INCONCLUSIVE)),
        findings=Count("verdict", Q(verdict=Verdict.FINDING)),
        mean_score=Avg("score"),
    )
    labels = Label.objects.filter(task=task, updated__gte=_midnight(starts[0])).values(week=_week("updated", starts))
    fields: list[dict] = [{} for _ in starts]
    for row in (*counted, *labels.annotate(reviewed=Count("agrees"), agreed=Count("agrees", Q(agrees=True)))):
        fields[row["week"]].update({name: value for name, value in row.items() if name != "week"})
    return [Week(start, **one) for start, one in zip(starts, fields, strict=True)]


def _week(field: str, starts: list[date]) -> Case:
    """The index of a row's week. On SQLite, TruncWeek would call Python for every row."""
    return Case(*(When(**{f"{field}__gte": _midnight(starts[index])}, then=index) for index in reversed(range(WEEKS))))


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), timezone.get_default_timezone())


def _total(weeks: list[Week], count: str, *, recent: bool) -> int:
    return sum(getattr(week, count) for week in (weeks[-RECENT_WEEKS:] if recent else weeks[:-RECENT_WEEKS]))


def _moved(weeks: list[Week], part: str, whole: str, words: str, *, rising: bool) -> str:
    (then, then_of), (now, now_of) = ([_total(weeks, n, recent=side) for n in (part, whole)] for side in (False, True))
    if min(then_of, now_of) < FEWEST or (now / now_of - then / then_of) * (1 if rising else -1) < LEAST_SHIFT:
        return ""
    from scipy.stats import fisher_exact  # not worth its memory until there is something to test

    if fisher_exact([[then, then_of - then], [now, now_of - now]]).pvalue > CHANCE:
        return ""
    return f"{words} from {then / then_of:.0%} to {now / now_of:.0%} in the last {RECENT_WEEKS} weeks."


def _drift(task: str, recent: QuerySet[Analysis]) -> str:
    """Of one model's scores, since another model scores differently without anything being wrong."""
    model = recent.exclude(score=None).values_list("model", flat=True).first()
    scores = Analysis.objects.filter(task=task, model=model or "").exclude(score=None).values_list("score", flat=True)
    sample = min(SAMPLE, scores.count() // 2)
    if sample < FEWEST:
        return ""
    from scipy.stats import ks_2samp

    first, latest = (np.array(list(scores.order_by(order)[:sample])) for order in ("created", "-created"))
    test = ks_2samp(first, latest, method="asymp")
    if test.pvalue > CHANCE or test.statistic < LEAST_SHIFT:
        return ""
    return (
        f"The scores of model {model} have drifted: its first {sample:,} had a mean of {first.mean():.2f}, and its "
        f"latest have {latest.mean():.2f}. Look for a new scanner, protocol or kind of patient."
    )
