"""Figures with their 95% intervals. The sample size is always patients, never studies."""

from collections.abc import Iterable

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.special import stdtrit

from inference.evaluation import histograms
from inference.evaluation.vectors import NOBODY, Floats

_Z = 1.959963984540054


class Figure(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    value: float
    low: float
    high: float


def _figure(value: float, low: float, high: float) -> Figure:
    return Figure(value=round(value, 6), low=round(min(low, value), 6), high=round(max(high, value), 6))


def proportion(hits: float, patients: float) -> Figure | None:
    """Wilson's interval."""
    if patients < NOBODY:
        return None
    share = min(hits / patients, 1)
    center = (share * patients + _Z**2 / 2) / (patients + _Z**2)
    reach = _Z * np.sqrt(patients * share * (1 - share) + _Z**2 / 4) / (patients + _Z**2)
    return _figure(share, max(center - reach, 0), min(center + reach, 1))


def f1(hits: float, mistakes: float) -> Figure | None:
    """F1 is a rising function of the proportion hits / (hits + mistakes), and so takes its interval from that."""
    overlap = proportion(hits, hits + mistakes)
    return overlap and _figure(*(2 * share / (1 + share) for share in (overlap.value, overlap.low, overlap.high)))


def area(pair: Floats) -> Figure | None:
    """AUROC, with a score interval on Hanley and McNeil's variance, which has a width at 1 too."""
    value = histograms.auroc(pair)
    if value is None:
        return None
    lacking, having = pair.sum(axis=1).clip(1)
    areas = np.linspace(0, 1, 10_001)
    overlap = (1 - areas) / (2 - areas) + areas / (1 + areas)
    variance = areas * (1 - areas) * (1 + ((lacking + having) / 2 - 1) * overlap) / (lacking * having)
    plausible = areas[(areas - value) ** 2 <= _Z**2 * variance]
    return _figure(value, plausible.min(initial=value), plausible.max(initial=value))


def mean(total: float, squares: float, patients: float, lowest: float = -np.inf) -> Figure | None:
    """Student's interval."""
    if patients < NOBODY:
        return None
    value, freedom = total / patients, max(patients - 1, 1)
    reach = stdtrit(freedom, 0.975) * np.sqrt(max(squares / patients - value**2, 0) / freedom)
    return _figure(value, max(value - reach, lowest), value + reach)


def average(figures: Iterable[Figure | None], *, independent: bool) -> Figure | None:
    """Of those that are defined. Independent errors add in squares; others are taken to go wholly together."""
    rows = np.array([(one.value, one.value - one.low, one.high - one.value) for one in figures if one])
    if not len(rows):
        return None
    value = rows[:, 0].mean()
    below, above = np.linalg.norm(rows[:, 1:], 2 if independent else 1, axis=0) / len(rows)
    return _figure(value, value - below, value + above)
