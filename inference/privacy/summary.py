"""A private run's first sum: who is in it, and the features' means. Needs no torch."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from inference.evaluation.census import Census
from inference.evaluation.vectors import Floats
from inference.examples import Example
from inference.models.layout import Layout, Weights
from inference.models.recipes import Recipe
from inference.privacy.noise import Part, Release, clipped
from inference.privacy.terms import Privacy
from inference.privacy.usual import YEARS, Usual
from inference.tasks import Task
from inference.training.summary import label_shares

_BELIEVED = 2.5  # deviations of its noise: a smaller count is taken for nobody
_CENTERS = 0.8  # the features' share of the release
_MOST_FINDINGS = 4  # with more, a patient counts for less than one
_YEARS_REACH = 1.5  # deviations


class PrivateSummary:
    def __init__(self, task: Task, recipe: Recipe, privacy: Privacy, *, centers: bool) -> None:
        """Without `centers` it is a census alone."""
        self._task, self._usual = task, Usual.of(recipe, privacy)
        self._reach = self._usual.reach * math.sqrt(max(recipe.features, 1))
        labels = len(task.labels)
        self._described = Census.size(task) - 3 - (0 if task.estimates_age else labels)
        census = 1 - _CENTERS if centers else 1
        parts = {
            "patients": Part((1,), 1, 0.14 * census),
            "volumes": Part((1,), 1, 0.06 * census),
            "targets": Part((labels,), self._target_bound(), 0.35 * census),
            "described": Part((self._described,), math.sqrt(3), 0.45 * census),  # by sex, by sequence and by age
        }
        self.release = Release(
            parts | ({"features": Part((recipe.features,), self._reach, _CENTERS)} if centers else {})
        )

    def of_patient(self, studies: Sequence[Example], features: Floats) -> dict[str, Floats]:
        """`features` has a row for each study."""
        census = Census.of(self._task, studies)
        targets = np.array(list(census.by_label.values()))
        if self._task.estimates_age:
            targets = (np.array([[study.age] for study in studies], float).mean(0) - YEARS[0]) / YEARS[1]
        distances = np.nan_to_num((features - self._usual.centers) / self._usual.spreads).mean(0)
        return {
            "patients": np.ones(1),
            "volumes": np.array([census.volumes]),
            "targets": clipped(targets, self._target_bound()),
            "described": census.vector()[-self._described :],
            "features": clipped(distances, self._reach),
        }

    def census(self, vector: Floats) -> Census:
        """Studies are not counted, since one patient may have any number."""
        noisy = self.release.read(vector)
        patients = max(noisy.sums["patients"][0], 1)
        names = ["volumes", "described"] if self._task.estimates_age else ["volumes", "targets", "described"]
        counts = [
            np.where(noisy.sums[name] > _BELIEVED * noisy.deviations[name], noisy.sums[name], 0) for name in names
        ]
        return Census.from_vector(
            self._task, np.concatenate([[patients, patients], *counts]).clip(max=patients).round()
        )

    def start(self, vector: Floats, layout: Layout, weights: Weights) -> None:
        """Set a new model's centers and scales, and have it answer with the average."""
        noisy, tensors, census = self.release.read(vector), layout.named(weights), self.census(vector)
        if "features" in noisy.sums:
            mean, trust = _shrunk(noisy.sums["features"], noisy.deviations["features"], census.patients)
            error = noisy.deviations["features"] / census.patients
            # What is left of the centers' error lengthens every row, so the scale takes it in.
            missed = trust * error**2 if trust else min(error, self._usual.reach) ** 2 / 2
            tensors["features.center"][:] = self._usual.centers + self._usual.spreads * clipped(mean, self._reach)
            tensors["features.scale"][:] = self._usual.spreads * math.sqrt(1 + missed)
        if self._task.estimates_age:
            years, _ = _shrunk(noisy.sums["targets"], noisy.deviations["targets"], census.patients)
            tensors["head.bias"][:] = YEARS[0] + YEARS[1] * clipped(years, _YEARS_REACH)
        else:
            tensors["head.bias"][:] = (logit if self._task.multi_label else np.log)(label_shares(self._task, census))

    def _target_bound(self) -> float:
        if self._task.estimates_age:
            return _YEARS_REACH
        return math.sqrt(_MOST_FINDINGS) if self._task.multi_label else 1


def _shrunk(total: Floats, deviation: float, patients: int) -> tuple[Floats, float]:
    """The mean, drawn towards zero by the part of it that noise explains, and the part that is left."""
    trust = max(0, 1 - len(total) * deviation**2 / float(total @ total)) if total.any() else 0
    return total / patients * trust, trust
