"""What a run learns before it trains: who is in it, and each feature's mean and deviation. Needs no torch."""

from dataclasses import dataclass

import numpy as np

from inference.evaluation.census import Census
from inference.evaluation.vectors import NOBODY, Floats
from inference.models.layout import Layout, Weights
from inference.tasks import Task

# Squared volumes in mm³ pass the range of a fixed-point sum, so each moment travels as whole units and a remainder.
_UNIT = 2.0**24


@dataclass(frozen=True, eq=False)
class Summary:
    census: Census
    moments: Floats  # (3, values): Σ 1, Σ x and Σ x² over the patients who have each value; features, then tokens

    @staticmethod
    def values(layout: Layout) -> int:
        return sum(shape[0] for name, shape in layout.fixed.items() if name.endswith(".center"))

    @classmethod
    def size(cls, task: Task, layout: Layout) -> int:
        return Census.size(task) + 6 * cls.values(layout)

    @classmethod
    def from_vector(cls, task: Task, vector: Floats) -> "Summary":
        census, moments = np.split(vector, [Census.size(task)])
        units, remainders = moments.reshape(2, 3, -1)
        return cls(Census.from_vector(task, census), units * _UNIT + remainders)

    def vector(self) -> Floats:
        units = np.trunc(self.moments / _UNIT)
        return np.concatenate([self.census.vector(), units.ravel(), (self.moments - units * _UNIT).ravel()])

    def standardize(self, layout: Layout, weights: Weights) -> None:
        """Set a new model's centers and scales. A value that never varies gets a scale that switches it off."""
        counts, sums, squares = self.moments
        centers = sums / counts.clip(NOBODY)
        variances = squares / counts.clip(NOBODY) - centers**2
        if layout.recipe.architecture.one_scale:
            variances[:] = variances.mean()
        scales = np.sqrt(np.where(variances > 1e-7 + 1e-10 * centers**2, variances, 1e30))
        tensors, start = layout.named(weights), 0
        for name in (name.removesuffix(".center") for name in layout.fixed if name.endswith(".center")):
            part = slice(start, start := start + len(tensors[f"{name}.center"]))
            tensors[f"{name}.center"][:], tensors[f"{name}.scale"][:] = centers[part], scales[part]


def label_shares(task: Task, census: Census) -> Floats:
    """The share of patients with each label, as if each had half a patient more, so that none is zero."""
    counts = np.array([census.by_label.get(label, 0) for label in task.labels])
    return (counts + 0.5) / (census.patients + (1 if task.multi_label else 0.5 * len(counts)))
