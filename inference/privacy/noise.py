"""The Gaussian mechanism. Every private figure passes through `bounded_sum` and then `noised`."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from inference.evaluation.vectors import Floats, cut_up, length


def uniform(size: int) -> Floats:
    """Strictly between 0 and 1, from the operating system's cryptographic generator, which has no seed to guess."""
    return ((np.frombuffer(os.urandom(8 * size), np.uint64) >> 12) + 0.5) / 2.0**52


def clipped(vector: Floats, bound: float) -> Floats:
    """A vector that is not finite counts as zero. To fail on it would tell the asker that its patient is here."""
    with np.errstate(over="ignore", invalid="ignore"):
        norm = float(np.linalg.norm(vector))
    return vector * (bound / max(norm, bound)) if math.isfinite(norm) else np.zeros_like(vector)


def bounded_sum(patients: Iterable[Floats], size: int) -> Floats:
    """Of one vector a patient. Adding or removing a patient moves it by a length of at most one."""
    total = np.zeros(size)
    for vector in patients:
        total += clipped(vector, 1)
    return total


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
        vectors = (
            np.concatenate([np.ravel(one[name]) / part.unit for name, part in self.parts.items()]) for one in patients
        )
        return bounded_sum(vectors, self.values)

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
