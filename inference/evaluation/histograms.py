"""Scores as counts in bins of log odds. A pair is (2, bins): the patients without a label, then those with it."""

import numpy as np
from numpy.typing import NDArray

from inference.evaluation.vectors import NOBODY, Floats

# Bins are even in asinh: fine near even odds, and still apart for a model so sure that its scores all round to 1.
_REACH = np.arcsinh(500.0)


def edges(bins: int) -> Floats:
    return np.sinh(np.linspace(-_REACH, _REACH, bins + 1))


def centers(bins: int) -> Floats:
    return edges(2 * bins)[1::2]


def count(odds: Floats, truth: NDArray[np.bool_], shares: Floats, bins: int) -> Floats:
    """From (studies, labels) to a pair for each label."""
    labels = odds.shape[1]
    cells = (np.arange(labels) * 2 + truth) * bins + np.digitize(odds, edges(bins)[1:-1])
    counts = np.bincount(cells.ravel(), np.repeat(shares, labels), labels * 2 * bins)
    return counts.astype(np.float64).reshape(labels, 2, bins)


def without_negatives(counts: Floats) -> Floats:
    """For counts with noise added. Clipping each bin would pile the noise up, so the running total is evened out."""
    if (counts >= 0).all():
        return counts
    running = counts.cumsum(axis=-1)
    rising = np.maximum.accumulate(running, axis=-1) + np.minimum.accumulate(running[..., ::-1], axis=-1)[..., ::-1]
    return np.diff(np.clip(rising / 2, 0, running[..., -1:].clip(0)), axis=-1, prepend=0)


def auroc(pair: Floats) -> float | None:
    lacking, having = pair
    if pair.sum(axis=1).min() < NOBODY:
        return None
    return float(np.clip(having @ (lacking.cumsum() - lacking / 2) / (having.sum() * lacking.sum()), 0, 1))


def mean_auroc(pairs: Floats) -> float | None:
    """Over the labels that some patients have and some have not."""
    areas = [area for pair in pairs if (area := auroc(pair)) is not None]
    return float(np.mean(areas)) if areas else None


def at_or_above(counts: Floats) -> Floats:
    """The count from each edge upwards: (..., bins + 1)."""
    running = counts[..., ::-1].cumsum(axis=-1)[..., ::-1]
    return np.concatenate([running, np.zeros_like(running[..., :1])], axis=-1)
