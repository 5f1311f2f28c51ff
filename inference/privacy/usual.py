"""How large features usually are, known without looking at a patient.

Clipping needs a size before any sum exists. These are round figures: a wrong one costs accuracy, never privacy.
"""

from dataclasses import dataclass

import numpy as np

from inference.evaluation.vectors import Floats
from inference.measures.names import AGE, ETIV, MMSE, MOCA, SEX
from inference.models.recipes import Recipe
from inference.privacy.terms import Privacy, Size
from inference.tasks import Task

YEARS: Size = (50, 25)

_THICKNESS: Size = (2.5, 0.2)  # mm
_SIZES: dict[str, Size] = {  # an adult's mean and deviation, with volumes in mm³ for one side
    AGE: YEARS,
    SEX: (0.5, 0.5),
    MOCA: (26, 3),
    MMSE: (27, 3),
    ETIV: (1_500_000, 200_000),
    "Lateral-Ventricle": (10_000, 6_000),
    "Inf-Lat-Vent": (450, 300),
    "Cerebellum-White-Matter": (14_500, 2_200),
    "Cerebellum-Cortex": (54_000, 6_500),
    "Thalamus": (7_500, 1_000),
    "Caudate": (3_600, 550),
    "Putamen": (5_100, 750),
    "Pallidum": (1_900, 300),
    "Hippocampus": (4_000, 500),
    "Amygdala": (1_600, 250),
    "Accumbens-area": (550, 130),
    "VentralDC": (4_000, 500),
    "vessel": (40, 30),
    "choroid-plexus": (700, 350),
    "3rd-Ventricle": (1_200, 500),
    "4th-Ventricle": (1_800, 550),
    "Brain-Stem": (21_000, 2_500),
    "CSF": (1_100, 300),
    "WM-hypointensities": (2_000, 2_000),
    "Optic-Chiasm": (180, 60),
    "CC_Posterior": (1_000, 170),
    "CC_Mid_Posterior": (550, 130),
    "CC_Central": (550, 150),
    "CC_Mid_Anterior": (600, 160),
    "CC_Anterior": (900, 160),
}
_MEASURE_REACH = 2.0

# An image's features have a root mean square of under one, and most of that is the same in every image.
_IMAGE_SPREAD, _IMAGE_REACH = 0.12, 7.0


@dataclass(frozen=True, eq=False)
class Usual:
    centers: Floats
    spreads: Floats
    reach: float  # in spreads: the root mean square of a patient's distances from the centers

    @classmethod
    def of(cls, recipe: Recipe, privacy: Privacy) -> "Usual":
        if not recipe.columns:
            return cls(np.zeros(recipe.features), np.full(recipe.features, _IMAGE_SPREAD), _IMAGE_REACH)
        centers, spreads = np.array([_size(column, privacy) for column in recipe.columns], np.float64).T
        return cls(centers, spreads, _MEASURE_REACH)


def usual_error(task: Task) -> float:
    """The length of a patient's errors before training: in years, or in probabilities."""
    return 15 if task.estimates_age else 0.9


def _size(column: str, privacy: Privacy) -> Size:
    known = (
        _THICKNESS if column.endswith("_thickness") else _SIZES.get(column.removeprefix("Left-").removeprefix("Right-"))
    )
    if size := privacy.usual.get(column, known):
        return size
    raise ValueError(f"a private plan needs the usual mean and deviation of the column “{column}”, under `usual`")
