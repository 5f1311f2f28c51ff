"""The ridge head, solved exactly from sums, so that it is the same however patients are split. Needs no torch."""

import hashlib
from dataclasses import dataclass

import numpy as np
from scipy.fft import dct

from inference.evaluation.vectors import Floats
from inference.tasks import Task

ROWS_PER_DIMENSION = 2  # with fewer, a Gram matrix shows who is in it

_PENALTIES = np.logspace(3, -3, 25)  # in units of the mean eigenvalue; the strongest first, so that it wins a tie
_DOUBT = 6  # how strongly a small cohort's evidence is discounted
LEAST_CURVATURE = 0.05
_LEAST_SEPARATION = 0.1  # standard deviations: a head that found nothing still ranks studies, close to the prevalence


def allowed_dimensions(rows: int, features: int) -> int:
    return min(features, rows // ROWS_PER_DIMENSION)


def projection(features: int, dimensions: int) -> Floats:
    """The fixed public projection (features, dimensions): random signs, then the first terms of a cosine transform.

    Its columns are orthonormal, so with every dimension kept it is a rotation, which changes no ridge solution.
    """
    signs = np.frombuffer(hashlib.shake_128(b"wardround projection").digest(features), np.uint8) % 2 * 2.0 - 1
    return dct(np.diag(signs), norm="ortho")[:, :dimensions]


@dataclass(frozen=True, eq=False)
class HeadSums:
    """Weighted sums over rows x = (1, projected features) with targets y. A patient's weights add up to one.

    The targets are 0 or 1 for a new classifier, and otherwise the errors of the model that is built on.
    """

    gram: Floats  # Σ x xᵀ
    moments: Floats  # Σ x yᵀ
    squares: Floats  # Σ y²
    curvatures: Floats  # Σ of the second derivatives of that model's loss

    @classmethod
    def of(cls, projected: Floats, targets: Floats, shares: Floats, curvatures: Floats) -> "HeadSums":
        rows = np.column_stack([np.ones(len(projected)), projected])
        weighted = rows.T * shares
        return cls(weighted @ rows, weighted @ targets, shares @ targets**2, shares @ curvatures)

    @staticmethod
    def size(dimensions: int, labels: int) -> int:
        return (dimensions + 1) * (dimensions + 2) // 2 + (dimensions + 3) * labels

    @classmethod
    def from_vector(cls, vector: Floats, dimensions: int, labels: int) -> "HeadSums":
        gram, upper = np.zeros((dimensions + 1, dimensions + 1)), np.triu_indices(dimensions + 1)
        gram[upper] = gram.T[upper] = vector[: len(upper[0])]
        by_label = vector[len(upper[0]) :].reshape(-1, labels)
        return cls(gram, by_label[:-2], by_label[-2], by_label[-1])

    def vector(self) -> Floats:
        upper = self.gram[np.triu_indices(len(self.gram))]
        return np.concatenate([upper, self.moments.ravel(), self.squares, self.curvatures])

    @property
    def patients(self) -> int:
        return round(self.gram[0, 0])


class _Ridges:
    """The ridge regressions of the targets at every penalty, along the centred rows' principal axes."""

    def __init__(self, sums: HeadSums, features: int) -> None:
        self.patients, self.totals = sums.gram[0, 0], sums.moments[0]
        self._mean = sums.gram[0, 1:] / self.patients
        variances, self._axes = np.linalg.eigh(sums.gram[1:, 1:] - self.patients * np.outer(self._mean, self._mean))
        self._variances = variances.clip(0)
        self._covariances = self._axes.T @ (sums.moments[1:] - np.outer(self._mean, self.totals))
        self._spreads = sums.squares - self.totals**2 / self.patients
        self._basis = projection(features, len(self._mean))
        # Nothing can be learned of a label that no patient has or that all have, nor from rows that are all alike.
        self.learnable = np.flatnonzero((self._spreads > 1e-4) & (abs(self._covariances).max(0) > 1e-4)).tolist()

    def best(self, label: int) -> "_Fit":
        """Generalized cross-validation estimates from the sums what each patient's error would be if left out."""
        covariances, total = self._covariances[:, label], self._spreads[label]
        shrunk = self._variances + _PENALTIES[:, None] * self._variances.mean()
        slopes = covariances / shrunk  # (penalties, axes)
        explained, fitted = slopes @ covariances, slopes**2 @ self._variances
        leverage = (self._variances / shrunk).sum(1) / max(1, self.patients - 1)
        errors = (total - 2 * explained + fitted) / (1 - leverage).clip(1e-9) ** 2
        best = np.where(leverage < 0.9, errors, np.inf).argmin()
        along = self._axes @ slopes[best]
        return _Fit(self._basis @ along, along @ self._mean, total, explained[best], fitted[best], leverage[best])


@dataclass(frozen=True, eq=False)
class _Fit:
    weight: Floats  # (features,)
    center: float  # the mean of the rows' products with the weight
    total: float  # sums of squares: the targets', their products with the fitted values, and the fitted values'
    explained: float
    fitted: float
    leverage: float


def solve_head(sums: HeadSums, features: int, *, multi_label: bool) -> tuple[Floats, Floats]:
    """A new classifier's weight (labels, features) and bias (labels,), whose outputs are logits."""
    ridges = _Ridges(sums, features)
    patients, positives = ridges.patients, ridges.totals
    weight, bias = np.zeros((len(positives), features)), np.zeros(len(positives))
    for label in ridges.learnable:
        fit = ridges.best(label)
        scale, offset = _evidence(fit, patients, positives[label])
        weight[label], bias[label] = scale * fit.weight, offset - scale * fit.center

    prior = np.log(positives.clip(0) + 0.5)
    if multi_label:
        prior -= np.log((patients - positives).clip(0) + 0.5)
    else:
        weight, bias = (overlap(len(ridges.learnable)) * part for part in (weight, bias))
    return weight, bias + prior


def solve_step(sums: HeadSums, features: int, task: Task) -> tuple[Floats, Floats]:
    """What to add to a head: one Newton step on its loss, with a ridge penalty that holds it to what it knew.

    For age the loss is quadratic, so the step from an empty head is the ridge regression itself.
    """
    ridges = _Ridges(sums, features)
    weight, bias = np.zeros((len(task.labels), features)), ridges.totals / ridges.patients
    for label in ridges.learnable:
        fit = ridges.best(label)
        weight[label], bias[label] = fit.weight, bias[label] - fit.center
    if task.estimates_age:
        return weight, bias
    # A model that is sure and wrong has almost no curvature, and a full step would overshoot.
    curvatures = (np.maximum(sums.curvatures, sums.squares) + _DOUBT / 4) / ridges.patients
    scales = (1 if task.multi_label else overlap(len(task.labels))) / curvatures.clip(LEAST_CURVATURE)
    return weight * scales[:, None], bias * scales


def overlap(classes: int) -> float:
    """Under a softmax, evidence for one class counts again as evidence against the others."""
    return 1 - 1 / max(2, classes)


def _evidence(fit: _Fit, patients: float, positives: float) -> tuple[float, float]:
    """The scale and the offset that make one label's centred ridge score a log likelihood ratio.

    Scores of the patients that it was fitted to are too good. Their leverage tells what gap and spread the two
    classes' scores would have had if left out, and the ratio follows as for two normal distributions.
    """
    kept = max(0.1, 1 - fit.leverage)
    gap = (fit.explained / fit.total - fit.leverage) / kept
    # A few imagined patients who fit no better than chance keep a perfect fit from having no spread.
    within = fit.fitted - fit.explained**2 / fit.total + fit.fitted * _DOUBT / patients
    spread = np.sqrt(within / patients) / kept
    certainty = (gap / spread) ** 2 * fit.total  # the gap's squared t statistic
    believed = max(gap * certainty / (certainty + _DOUBT), _LEAST_SEPARATION * spread)
    gap = max(gap, believed)
    # The rule of succession: n patients of a class support odds of about n + 1 to 1 for a typical one, and no more.
    scale = min(believed / spread**2, np.log((positives + 1) * (patients - positives + 1)) / gap)
    return scale, -scale * believed * (0.5 - positives / patients)
