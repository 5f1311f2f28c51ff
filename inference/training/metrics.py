"""Validation figures that add up across sites: counts, a loss and histograms of scores. Needs no torch."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from inference.training.head import Floats

METRIC_NAME = "AUROC"

_EDGES = expit(np.linspace(-8, 8, 255))  # even in log odds, so that rare findings are resolved too
_BINS = len(_EDGES) + 1


@dataclass(frozen=True, eq=False)
class Tally:
    """Each patient counts once: a study's share is one over its patient's number of studies."""

    patients: float
    loss_sum: float
    histograms: Floats  # (labels, 2, bins): the scores of those without each label, then of those with it

    @classmethod
    def of(cls, scores: Floats, targets: Floats, losses: Floats, shares: Floats) -> "Tally":
        """From probabilities and 0/1 targets (studies, labels), and each study's loss and share."""
        labels = scores.shape[1]
        histograms = np.zeros((labels, 2, _BINS))
        np.add.at(histograms, (np.arange(labels), targets.astype(int), np.digitize(scores, _EDGES)), shares[:, None])
        return cls(float(shares.sum()), float(losses @ shares), histograms)

    @staticmethod
    def size(labels: int) -> int:
        return 2 + labels * 2 * _BINS

    @classmethod
    def from_vector(cls, vector: Floats) -> "Tally":
        return cls(float(vector[0]), float(vector[1]), vector[2:].reshape(-1, 2, _BINS))

    def vector(self) -> Floats:
        return np.concatenate([[self.patients, self.loss_sum], self.histograms.ravel()])

    @property
    def loss(self) -> float | None:
        return self.loss_sum / self.patients if self.patients > 0 else None

    @property
    def accuracy(self) -> float:
        """The share of answers, one for each patient and label, that lie on the right side of one half."""
        half = _BINS // 2
        return float((self.histograms[:, 0, :half].sum() + self.histograms[:, 1, half:].sum()) / self.histograms.sum())

    @property
    def metric(self) -> float | None:
        """The mean AUROC of the labels that some patients have and some have not."""
        areas = [
            having @ (lacking.cumsum() - lacking / 2) / (having.sum() * lacking.sum())
            for lacking, having in self.histograms
            if having.sum() > 0 and lacking.sum() > 0
        ]
        return float(np.clip(np.mean(areas), 0, 1)) if areas else None
