"""What `parts/evaluation.html` needs of an `Evaluation`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django import template
from django.utils.html import format_html

from inference.evaluation.figures import TITLES, Evaluation, LabelFigures
from inference.evaluation.intervals import Figure

register = template.Library()

SHADES = 4


@dataclass(frozen=True)
class Cell:
    patients: float
    shade: int  # by its share of the row, from 0 to `SHADES`


@register.filter
def with_interval(figure: Figure | None) -> str:
    if not figure:
        return "—"
    value, low, high = (f"{number:.{3 if abs(figure.high) <= 1 else 2}f}" for _, number in figure)
    return format_html('{} <span class="interval">{} to {}</span>', value, low, high)


@register.simple_tag
def figure_rows(*evaluations: Evaluation | None) -> list[tuple[str, list[Figure | None]]]:
    """Each figure that any of them has, by name."""
    return side_by_side([one for one in evaluations if one])


def side_by_side(evaluations: Sequence[Evaluation | None]) -> list[tuple[str, list[Figure | None]]]:
    rows = [(title, [getattr(one, name, None) for one in evaluations]) for name, title in TITLES.items()]
    return [(title, figures) for title, figures in rows if any(figures)]


@register.simple_tag
def roc_pairs(evaluation: Evaluation, beside: Evaluation | None) -> list[tuple[LabelFigures, LabelFigures | None]]:
    """Of two classes, the second's curve would only mirror the first's."""
    others = {one.label: one for one in beside.labels} if beside else {}
    labels = evaluation.labels[:1] if len(evaluation.confusion) == 2 else evaluation.labels
    return [(one, others.get(one.label)) for one in labels if one.roc]


@register.filter
def as_points(curve: Iterable[tuple[float, float]]) -> str:
    """For an SVG of 100 by 100."""
    return " ".join(f"{100 * x:.1f},{100 * (1 - y):.1f}" for x, y in curve)


@register.filter
def reliability(evaluation: Evaluation) -> str:
    return as_points((point.stated, point.observed) for point in evaluation.calibration_curve)


@register.filter
def confusion_rows(evaluation: Evaluation) -> list[tuple[str, list[Cell]]]:
    return [
        (one.label, [Cell(patients, round(SHADES * patients / (sum(row) or 1))) for patients in row])
        for one, row in zip(evaluation.labels, evaluation.confusion, strict=False)
    ]
