"""The ridge head, solved exactly from sums, so that it is the same however patients are split. Needs no torch."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct

Floats = NDArray[np.float64]

ROWS_PER_DIMENSION = 2  # with fewer, a Gram matrix shows who is in it

_PENALTIES = np.logspace(3, -3, 25)  # in units of the mean eigenvalue; the strongest first, so that it wins a tie
_DOUBT = 6  # how strongly a small cohort's evidence is discounted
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
    """Weighted sums over rows x = (1, projected features) with 0/1 targets y. A patient's weights add up to one."""

    gram: Floats  # Σ x xᵀ
    moments: Floats  # Σ x yᵀ
    volumes: float = 0  # the weight of the rows that are whole volumes

    @classmethod
    def zero(cls, dimensions: int, labels: int) -> "HeadSums":
        return cls(np.zeros((dimensions + 1, dimensions + 1)), np.zeros((dimensions + 1, labels)))

    @staticmethod
    def size(dimensions: int, labels: int) -> int:
        return (dimensions + 1) * (dimensions + 2) // 2 + (dimensions + 1) * labels + 1

    @classmethod
    def from_vector(cls, vector: Floats, dimensions: int, labels: int) -> "HeadSums":
        sums = cls.zero(dimensions, labels)
        upper = np.triu_indices(dimensions + 1)
        sums.gram[upper] = sums.gram.T[upper] = vector[: len(upper[0])]
        sums.moments[:] = vector[len(upper[0]) : -1].reshape(sums.moments.shape)
        return cls(sums.gram, sums.moments, vector[-1])

    def vector(self) -> Floats:
        return np.concatenate([self.gram[np.triu_indices(len(self.gram))], self.moments.ravel(), [self.volumes]])

    def plus(self, projected: Floats, targets: Floats, shares: Floats, volumes: float = 0) -> "HeadSums":
        rows = np.column_stack([np.ones(len(projected)), projected])
        weighted = rows.T * shares
        return HeadSums(self.gram + weighted @ rows, self.moments + weighted @ targets, self.volumes + volumes)

    @property
    def patients(self) -> int:
        return round(self.gram[0, 0])


def solve_head(sums: HeadSums, features: int, *, multi_label: bool) -> tuple[Floats, Floats]:
    """The weight (labels, features) and bias (labels,) whose outputs are the logits of calibrated probabilities."""
    patients, positives = sums.gram[0, 0], sums.moments[0]
    mean = sums.gram[0, 1:] / patients
    variances, axes = np.linalg.eigh(sums.gram[1:, 1:] - patients * np.outer(mean, mean))
    covariances = axes.T @ (sums.moments[1:] - np.outer(mean, positives))

    weight, bias = np.zeros((len(positives), len(mean))), np.zeros(len(positives))
    # A label that no patient has, or that all have, keeps its prevalence for every study. So do all if rows are alike.
    learnable = np.flatnonzero((np.minimum(positives, patients - positives) > 1e-4) & (abs(covariances).max(0) > 1e-4))
    for label in learnable:
        slopes, offset = _evidence(variances.clip(0), covariances[:, label], patients, positives[label])
        weight[label] = axes @ slopes
        bias[label] = offset - weight[label] @ mean

    prior = np.log(positives.clip(0) + 0.5)
    if multi_label:
        prior -= np.log((patients - positives).clip(0) + 0.5)
    elif len(learnable):
        # Under a softmax, evidence for one class counts again as evidence against the others.
        overlap = 1 - 1 / max(2, len(learnable))
        weight, bias = weight * overlap, bias * overlap
    return weight @ projection(features, len(mean)).T, bias + prior


def _evidence(variances: Floats, covariances: Floats, patients: float, positives: float) -> tuple[Floats, float]:
    """The log likelihood ratio of one label, as slopes along the centred principal axes and an offset.

    Ridge scores of the patients that it was fitted to are too good. Generalized cross-validation estimates from the
    sums what each would have scored if left out. That picks the penalty, and gives the two classes' scores a gap and
    a spread, from which the ratio follows as for two normal distributions.
    """
    total = positives * (patients - positives) / patients  # the targets' sum of squares
    shrunk = variances + _PENALTIES[:, None] * variances.mean()
    slopes = covariances / shrunk  # (penalties, axes)
    explained, fitted = slopes @ covariances, slopes**2 @ variances
    leverage = (variances / shrunk).sum(1) / max(1, patients - 1)
    errors = (total - 2 * explained + fitted) / (1 - leverage).clip(1e-9) ** 2
    best = np.where(leverage < 0.9, errors, np.inf).argmin()

    kept = max(0.1, 1 - leverage[best])
    gap = (explained[best] / total - leverage[best]) / kept
    # A few imagined patients who fit no better than chance keep a perfect fit from having no spread.
    within = fitted[best] - explained[best] ** 2 / total + fitted[best] * _DOUBT / patients
    spread = np.sqrt(within / patients) / kept
    certainty = (gap / spread) ** 2 * total  # the gap's squared t statistic
    believed = max(gap * certainty / (certainty + _DOUBT), _LEAST_SEPARATION * spread)
    gap = max(gap, believed)
    # The rule of succession: n patients of a class support odds of about n + 1 to 1 for a typical one, and no more.
    scale = min(believed / spread**2, np.log((positives + 1) * (patients - positives + 1)) / gap)
    return scale * slopes[best], -scale * believed * (0.5 - positives / patients)
