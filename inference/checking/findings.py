"""What the pixels of a scan show, before any task has a say."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from inference.checking.features import embed
from inference.checking.looks import Contrast, Facing, Look
from inference.checking.reference import Array, Classifier, Reference
from inference.checking.views import Plane, View

_DISSENT = 2.0  # the doubt that it adds if the classifier is sure of another look
_NAMEABLE = 2.0  # the doubt beyond which a look's name would mislead

_Class = TypeVar("_Class")


@dataclass(frozen=True)
class Findings:
    doubt: dict[Look, float]  # that the scan has each look: about 0 for a typical example of it, and 1 for a rare one
    likeliest: Look  # OTHER if it is not much like anything known
    # Probabilities, which mean something only for a head MR. The last two are of the views that should be axial.
    contrast: dict[Contrast, float]
    plane: dict[Plane, float]
    facing: dict[Facing, float]


def examine(axial: Sequence[View], others: Sequence[View], reference: Reference) -> Findings:
    features = embed([*axial, *others]) / reference.scale
    chances = _mean_probabilities(reference.look, features, Look)
    # The most ordinary third of the views counts: a tumor, an implant or a marker makes the others strange.
    ordinary = slice(-(-len(features) // 3))
    doubt = {
        look: float(np.sort(cloud.strangeness(features))[ordinary].mean()) + _DISSENT * (1 - chances[look])
        for look, cloud in reference.clouds.items()
    }
    likeliest = max(Look, key=chances.__getitem__)
    return Findings(
        doubt,
        likeliest if doubt[likeliest] < _NAMEABLE else Look.OTHER,
        _mean_probabilities(reference.contrast, features, Contrast),
        _mean_probabilities(reference.plane, features[: len(axial)], Plane),
        _mean_probabilities(reference.facing, features[: len(axial)], Facing),
    )


def _mean_probabilities(classifier: Classifier, features: Array, classes: Iterable[_Class]) -> dict[_Class, float]:
    """All zero if there are no views."""
    means = classifier.probabilities(features).sum(axis=0) / max(1, len(features))
    return dict(zip(classes, means.tolist(), strict=True))
