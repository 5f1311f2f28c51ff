"""How a model did on some patients, as counts, sums and histograms that add up across sites."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from inference.evaluation import histograms
from inference.evaluation.calibration import Calibration, log_odds, membership
from inference.evaluation.vectors import NOBODY, SEXES, Floats, Shapes, cut_up, length, shares, truths
from inference.examples import Example
from inference.tasks import Task

AGE_BANDS = {"under 40": (0, 40), "40 to 59": (40, 60), "60 to 74": (60, 75), "75 and over": (75, np.inf)}
GROUPS = ("all", *SEXES, *AGE_BANDS)
RELIABILITY_BINS = 10


def metric_name(task: Task) -> str:
    return "MAE" if task.estimates_age else "AUROC"


def is_better(task: Task, a: float | None, b: float | None) -> bool:
    """Whether metric `a` is strictly better than `b`. Any figure is better than none."""
    if a is None or b is None:
        return a is not None
    return a < b if task.estimates_age else a > b


def label_sets(task: Task) -> list[tuple[str, ...]]:
    """What has a histogram: each label, and then each set of classes that may have to be offered as one."""
    findings = [] if task.multi_label else [label for label in task.labels if label != task.normal]
    merged = [labels for size in range(2, len(findings) + 1) for labels in combinations(findings, size)]
    return [*((label,) for label in task.labels), *merged]


@dataclass(frozen=True, eq=False)
class Tally:
    task: Task
    sums: dict[str, Floats]  # as `_shapes` lays them out

    @classmethod
    def of(
        cls, task: Task, examples: Sequence[Example], outputs: Floats, calibration: Calibration | None = None
    ) -> Self:
        """From raw outputs (studies, labels). A tally that a calibration is fitted on must be made without one."""
        outputs = np.asarray(outputs, dtype=np.float64).reshape(len(examples), len(task.labels))
        if not np.isfinite(outputs).all():
            raise ValueError("The model's outputs are not all finite.")
        weights = shares(examples) * _in_groups(examples)
        if task.estimates_age:
            sums = _age_sums(examples, outputs[:, 0], weights)
        else:
            sums = _label_sums(
                task, truths(task, examples), outputs, weights, calibration or Calibration.identity(task)
            )
        return cls(task, {"patients": weights.sum(axis=1), **sums})

    @staticmethod
    def size(task: Task) -> int:
        return length(_shapes(task))

    @classmethod
    def from_vector(cls, task: Task, vector: Floats) -> Self:
        """Only added noise makes a count negative, and such a count is mended."""
        sums = cut_up(vector, _shapes(task))
        for name in sums.keys() - {"error"}:
            sums[name] = histograms.without_negatives(sums[name]) if name.endswith("scores") else sums[name].clip(0)
        return cls(task, sums)

    def vector(self) -> Floats:
        return np.concatenate([self.sums[name].ravel() for name in _shapes(self.task)])

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.task, {name: part + other.sums[name] for name, part in self.sums.items()})

    @property
    def patients(self) -> int:
        return round(self.sums["patients"][0])

    @property
    def loss(self) -> float | None:
        """Cross-entropy, as a mean over findings if there are several; for age, the mean absolute error."""
        patients = self.sums["patients"][0]
        return float(self.sums["loss"][0] / patients) if patients > NOBODY else None

    @property
    def metric(self) -> float | None:
        if self.task.estimates_age:
            return self.loss
        return histograms.mean_auroc(self.sums["scores"][: len(self.task.labels)])


def _shapes(task: Task) -> Shapes:
    groups, labels = (len(GROUPS),), len(task.labels)
    if task.estimates_age:
        return {"patients": groups, "loss": groups, "error": groups, "squared_error": groups}
    bins = 1024 if task.multi_label else 2048
    return {
        "patients": groups,
        "loss": groups,
        "correct": groups,
        "scores": (len(label_sets(task)), 2, bins),
        "group_scores": (len(GROUPS) - 1, labels, 2, bins // 8),
        "confusion": (labels, 2, 2) if task.multi_label else (labels, labels),  # the truth, then the model's answer
        "reliability": (3, RELIABILITY_BINS),  # by stated chance: how many, their chances, how many came true
        "verdicts": (3,),  # inconclusive, conclusive, and correct among those
    }


def _in_groups(examples: Sequence[Example]) -> NDArray[np.bool_]:
    """(groups, studies)"""
    ages = np.array([one.age for one in examples], dtype=np.float64)  # an unknown one is NaN, and so in no band
    sexes = [[one.sex == sex for one in examples] for sex in SEXES]
    bands = [(low <= ages) & (ages < high) for low, high in AGE_BANDS.values()]
    return np.array([[True] * len(examples), *sexes, *bands], dtype=bool)


def _age_sums(examples: Sequence[Example], years: Floats, weights: Floats) -> dict[str, Floats]:
    errors = years - np.array([one.age for one in examples], dtype=np.float64)
    if np.isnan(errors).any():
        raise ValueError("An estimate of age can be judged only on patients whose age is known.")
    return {"loss": weights @ np.abs(errors), "error": weights @ errors, "squared_error": weights @ errors**2}


def _label_sums(
    task: Task, truth: NDArray[np.bool_], raw: Floats, weights: Floats, calibration: Calibration
) -> dict[str, Floats]:
    shapes, share, labels = _shapes(task), weights[0], len(task.labels)
    sets, members = membership(task, label_sets(task)), calibration.members(task)
    set_odds = log_odds(task, calibration.apply(task, raw), sets)
    odds, calls = set_odds[:, :labels], calibration.calls(task, raw)
    surprise = np.logaddexp(0, np.where(truth, -odds, odds))
    if task.multi_label:
        said = calls.present @ members
        loss = surprise.mean(axis=1)
        correct = right_verdict = (said == truth).mean(axis=1)
        confusion = np.einsum("s,slt,sla->lta", share, np.dstack([~truth, truth]), np.dstack([~said, said]))
        judged = np.ones_like(truth)
    else:
        said = odds.argmax(axis=1)[:, None] == np.arange(labels)
        loss, correct = (surprise * truth).sum(axis=1), (said & truth).sum(axis=1)
        right_verdict = (calls.present @ members & truth).sum(axis=1)
        confusion = (truth.T * share) @ said
        # Of two classes the finding's chance is judged, and of more the leading one's.
        judged = said if labels > 2 else np.broadcast_to([label != task.normal for label in task.labels], truth.shape)
    conclusive = share * ~calls.inconclusive
    return {
        "loss": weights @ loss,
        "correct": weights @ correct,
        "scores": histograms.count(set_odds, truth @ sets.T, share, shapes["scores"][-1]),
        "group_scores": np.stack([histograms.count(odds, truth, w, shapes["group_scores"][-1]) for w in weights[1:]]),
        "confusion": confusion,
        "reliability": _reliability(expit(odds), truth, share[:, None] * judged / judged.sum(axis=1, keepdims=True)),
        "verdicts": np.array([share @ calls.inconclusive, conclusive.sum(), conclusive @ right_verdict]),
    }


def _reliability(chances: Floats, truth: NDArray[np.bool_], weights: Floats) -> Floats:
    bins = np.searchsorted(np.linspace(0, 1, RELIABILITY_BINS + 1)[1:-1], chances.ravel())
    sums = [np.bincount(bins, (weights * values).ravel(), RELIABILITY_BINS) for values in (1, chances, truth)]
    return np.array(sums, dtype=np.float64)
