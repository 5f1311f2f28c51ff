"""The Gaussian mechanism. Every private figure passes through `bounded_sum` and then `noised`."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import daxpy
from scipy.special import ndtri

from inference.evaluation.vectors import Floats, cut_up, length


def uniform(size: int) -> Floats:
    """Strictly between 0 and 1, from the operating system's cryptographic generator, which has no seed to guess."""
    return ((np.frombuffer(os.urandom(8 * size), np.uint64) >> 12) + 0.5) / 2.0**52


def clipped(vector: Floats, bound: float) -> Floats:
    return vector * factor if (factor := _clipping(vector, bound)) else np.zeros_like(vector)


def bounded_sum(patients: Iterable[Floats], size: int) -> Floats:
    """Of one vector a patient. Adding or removing a patient moves it by a length of at most one."""
    total = np.zeros(size)
    for vector in patients:
        if factor := _clipping(vector, 1):
            total = daxpy(vector, total, a=factor)  # in place, as a vector may hold a whole Gram matrix
    return total


def _clipping(vector: Floats, bound: float) -> float:
    """A vector that is not finite counts as zero. To fail on it would tell the asker that its patient is here."""
    with np.errstate(over="ignore", invalid="ignore"):
        norm = float(np.linalg.norm(vector))
    return bound / max(norm, bound) if math.isfinite(norm) else 0


def noised(total: Floats, deviation: float) -> Floats:
    return total + deviation * ndtri(uniform(len(total)))


@dataclass(frozen=True)
class Part:
    shape: tuple[int, ...]
    bound: float  # the length of one patient's values that takes up all of the share
    share: float  # of the squared length of a patient's vector, and so of the privacy that the release spends

    @property
    def unit(self) -> float:
        return self.bound / math.sqrt(self.share)


@dataclass(frozen=True, eq=False)
class Noisy:
    sums: dict[str, Floats]
    deviations: dict[str, float]  # of the noise in each value of a sum


@dataclass(frozen=True)
class Release:
    """Sums that leave a site together, and after them their noise's variance, which adds up across sites too."""

    parts: Mapping[str, Part]

    @property
    def values(self) -> int:
        return length({name: part.shape for name, part in self.parts.items()})

    @property
    def size(self) -> int:
        return self.values + 1

    def total(self, patients: Iterable[Mapping[str, ArrayLike]]) -> Floats:
        """Before noise."""
        vector = np.empty(self.values)
        pieces = np.split(vector, np.cumsum([math.prod(part.shape) for part in self.parts.values()])[:-1])

        def filled(patient: Mapping[str, ArrayLike]) -> Floats:
            for piece, (name, part) in zip(pieces, self.parts.items(), strict=True):
                np.multiply(np.ravel(patient[name]), 1 / part.unit, out=piece)
            return vector

        return bounded_sum(map(filled, patients), self.values)

    @staticmethod
    def vector(total: Floats, deviation: float) -> Floats:
        return np.append(noised(total, deviation), deviation**2)

    def read(self, vector: Floats) -> Noisy:
        """One site's vector, or the sum of several."""
        sums = cut_up(vector[:-1], {name: part.shape for name, part in self.parts.items()})
        deviation = math.sqrt(max(vector[-1], 1e-12))
        return Noisy(
            {name: sums[name] * part.unit for name, part in self.parts.items()},
            {name: deviation * part.unit for name, part in self.parts.items()},
        )
