"""The figures that are reported of a model, from a tally. One that the patients cannot give is None."""

import numpy as np
from pydantic import BaseModel, ConfigDict

from inference.evaluation import histograms, intervals
from inference.evaluation.intervals import Figure
from inference.evaluation.tally import AGE_BANDS, GROUPS, Tally
from inference.evaluation.vectors import NOBODY, SEXES, Floats
from inference.tasks import Task

SMALLEST_GROUP = 10  # patients: a smaller group by sex or age is not shown
TITLES = {  # of the figures that sum up an evaluation
    "auroc": "AUROC",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
    "inconclusive": "Share inconclusive",
    "conclusive_accuracy": "Accuracy on the rest",
    "mae": "Mean absolute error, years",
    "bias": "Mean gap to true age, years",
}

_ROC_POINTS = 40
_RATES = ("sensitivity", "specificity", "precision", "f1")


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class LabelFigures(_Frozen):
    """One label against all others."""

    label: str
    patients: float  # who have it
    auroc: Figure | None
    sensitivity: Figure | None
    specificity: Figure | None
    precision: Figure | None
    f1: Figure | None
    confusion: tuple[tuple[float, float], tuple[float, float]]  # true and false negatives are the first column
    roc: tuple[tuple[float, float], ...]  # (false positive rate, sensitivity), rising


class GroupFigures(_Frozen):
    name: str
    patients: int
    accuracy: Figure | None = None
    auroc: Figure | None = None
    mae: Figure | None = None
    bias: Figure | None = None


class CalibrationPoint(_Frozen):
    stated: float  # the mean score of a bin
    observed: float  # how often it came true
    share: float  # of all scores


class Evaluation(_Frozen):
    """Of classes the answer is the one with the highest score; a finding is answered by its threshold."""

    patients: int
    loss: float | None = None
    accuracy: Figure | None = None
    balanced_accuracy: Figure | None = None
    auroc: Figure | None = None
    sensitivity: Figure | None = None  # these four are the finding's if there is one, and else the mean over labels
    specificity: Figure | None = None
    precision: Figure | None = None
    f1: Figure | None = None
    labels: tuple[LabelFigures, ...] = ()
    confusion: tuple[tuple[float, ...], ...] = ()  # true class by answered class; for findings, see `labels`
    calibration_curve: tuple[CalibrationPoint, ...] = ()
    calibration_error: float | None = None
    inconclusive: Figure | None = None
    conclusive_accuracy: Figure | None = None
    mae: Figure | None = None  # years
    bias: Figure | None = None  # the mean of the estimate less the true age
    by_sex: tuple[GroupFigures, ...] = ()
    by_age: tuple[GroupFigures, ...] = ()

    @property
    def headline(self) -> Figure | None:
        """The figure that `metric_name` names."""
        return self.mae or self.auroc


def evaluate(task: Task, tally: Tally) -> Evaluation:
    figures = _age_figures(tally, 0) if task.estimates_age else _label_figures(task, tally)
    groups = {"by_sex": _groups(task, tally, SEXES), "by_age": _groups(task, tally, tuple(AGE_BANDS))}
    return Evaluation.model_validate({"patients": tally.patients, "loss": tally.loss, **figures, **groups})


def _age_figures(tally: Tally, group: int) -> dict[str, Figure | None]:
    patients, loss, error, squares = (tally.sums[n][group] for n in ("patients", "loss", "error", "squared_error"))
    return {"mae": intervals.mean(loss, squares, patients, 0), "bias": intervals.mean(error, squares, patients)}


def _overall(task: Task, tally: Tally, group: int) -> dict[str, Figure | None]:
    pairs = tally.sums["group_scores"][group - 1] if group else tally.sums["scores"][: len(task.labels)]
    return {
        "accuracy": intervals.proportion(tally.sums["correct"][group], tally.sums["patients"][group]),
        "auroc": intervals.average(map(intervals.area, pairs), independent=task.multi_label),
    }


def _groups(task: Task, tally: Tally, names: tuple[str, ...]) -> list[GroupFigures]:
    shown = []
    for name in names:
        group = GROUPS.index(name)
        if (patients := round(tally.sums["patients"][group])) >= SMALLEST_GROUP:
            figures = _age_figures(tally, group) if task.estimates_age else _overall(task, tally, group)
            shown.append(GroupFigures(name=name, patients=patients, **figures))
    return shown


def _label_figures(task: Task, tally: Tally) -> dict[str, object]:
    confusion = tally.sums["confusion"]
    tables = confusion if task.multi_label else _against_the_rest(confusion)
    labels = [_one_label(*one) for one in zip(task.labels, tables, tally.sums["scores"], strict=False)]
    findings = [one for one in labels if one.label != task.normal]
    averaged = findings if len(findings) == 1 else [one for one in labels if one.patients > 0]
    rates = {name: _mean_rate(task, averaged, name) for name in _RATES}
    recalls = [one.sensitivity for one in labels]
    if task.multi_label:
        recalls += [one.specificity for one in averaged]
    inconclusive, conclusive, correct = tally.sums["verdicts"]
    return {
        **_overall(task, tally, 0),
        **rates,
        **_calibration(tally.sums["reliability"]),
        "balanced_accuracy": intervals.average(recalls, independent=True),
        "labels": labels,
        "confusion": () if task.multi_label else confusion.round(4).tolist(),
        "inconclusive": intervals.proportion(inconclusive, inconclusive + conclusive),
        "conclusive_accuracy": intervals.proportion(correct, conclusive),
    }


def _mean_rate(task: Task, labels: list[LabelFigures], name: str) -> Figure | None:
    """A label that is never answered has no precision. In a mean it counts as zero, as leaving it out would flatter."""
    missing = Figure(value=0, low=0, high=1) if name == "precision" and len(labels) > 1 else None
    return intervals.average((getattr(one, name) or missing for one in labels), independent=task.multi_label)


def _against_the_rest(confusion: Floats) -> Floats:
    """(labels, 2, 2)"""
    hits, having, said = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    tables = [[confusion.sum() - having - said + hits, said - hits], [having - hits, hits]]
    return np.array(tables).transpose(2, 0, 1).clip(0)


def _one_label(label: str, table: Floats, pair: Floats) -> LabelFigures:
    (cleared, false_alarms), (missed, hits) = table
    return LabelFigures(
        label=label,
        patients=round(hits + missed, 4),
        auroc=intervals.area(pair),
        sensitivity=intervals.proportion(hits, hits + missed),
        specificity=intervals.proportion(cleared, cleared + false_alarms),
        precision=intervals.proportion(hits, hits + false_alarms),
        f1=intervals.f1(hits, missed + false_alarms),
        confusion=table.round(4).tolist(),
        roc=_roc(pair),
    )


def _roc(pair: Floats) -> tuple[tuple[float, float], ...]:
    """Points of the curve at even steps along it."""
    if histograms.auroc(pair) is None:
        return ()
    counts = histograms.at_or_above(pair)[:, ::-1]
    rates = counts / counts[:, -1:]
    kept = np.unique(np.searchsorted(rates.sum(axis=0), np.linspace(0, 2, _ROC_POINTS)))
    return tuple((x, y) for x, y in rates[:, kept].T.round(4).tolist())


def _calibration(reliability: Floats) -> dict[str, object]:
    counts, stated, observed = reliability[:, reliability[0] > NOBODY]
    if not len(counts):
        return {}
    stated, observed, shares = (stated / counts).clip(0, 1), (observed / counts).clip(0, 1), counts / counts.sum()
    points = np.stack([stated, observed, shares], axis=1).round(4)
    return {
        "calibration_curve": [CalibrationPoint(stated=x, observed=y, share=share) for x, y, share in points],
        "calibration_error": round(float(shares @ np.abs(stated - observed)), 6),
    }
