"""The head from noisy sums: one ridge step on the errors of the model that is there. Needs no torch."""

import math

import numpy as np

from inference.evaluation.vectors import Floats
from inference.privacy.noise import Part, Release
from inference.privacy.usual import usual_error
from inference.tasks import Task
from inference.training.head import LEAST_CURVATURE, overlap

_INTERCEPT = 0.3  # beside features whose length is about one
_PENALTY = 0.3  # of the largest eigenvalue that the noise has by itself
_CAUTION = 0.5  # one over the variance that a weight may have, which counts where few patients meet much noise


class PrivateHead:
    """Clipping shrinks a patient's two sums alike, so it only weighs that patient less in the regression."""

    def __init__(self, task: Task, features: int) -> None:
        self._task, self._length = task, math.sqrt(features)
        self.release = Release(
            {
                "gram": Part((features + 1, features + 1), 1, 0.55),
                "moments": Part((features + 1, len(task.labels)), usual_error(task), 0.45),
            }
        )

    def of_patient(self, standardized: Floats, errors: Floats) -> dict[str, Floats]:
        """Both have a row for each study."""
        rows = np.column_stack([np.full(len(errors), _INTERCEPT), standardized / self._length])
        return {"gram": (rows.T / len(rows)) @ rows, "moments": (rows.T / len(rows)) @ errors}

    def solve(self, vector: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """What to add to the weight (labels, features) and to the bias. `shares` are the labels'."""
        noisy = self.release.read(vector)
        gram, moments = noisy.sums["gram"], noisy.sums["moments"]
        edge = noisy.deviations["gram"] * math.sqrt(2 * len(gram))  # of Wigner's semicircle
        seen, axes = np.linalg.eigh((gram + gram.T) / 2)
        variances = _without_noise(seen, edge)
        doubt = _CAUTION * (noisy.deviations["moments"] / usual_error(self._task)) ** 2 / variances
        step = (axes @ (axes.T @ moments / (variances + np.maximum(_PENALTY * edge, doubt))[:, None])).T
        if not self._task.estimates_age:
            step *= 1 if self._task.multi_label else overlap(len(shares))
            step /= (shares * (1 - shares)).clip(LEAST_CURVATURE)[:, None]
        return step[:, 1:] / self._length, step[:, 0] * _INTERCEPT


def _without_noise(seen: Floats, edge: float) -> Floats:
    """Noise moves an eigenvalue v to v + edge² / 4v. Those that it hides share what is left of the trace."""
    clear = seen > edge
    variances = np.where(clear, (seen + np.sqrt((seen**2 - edge**2).clip(0))) / 2, 0)
    hidden = (seen.sum() - variances.sum()) / max(np.count_nonzero(~clear), 1)
    return np.where(clear, variances, np.clip(hidden, 1e-6, edge))
