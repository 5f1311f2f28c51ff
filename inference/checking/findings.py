"""What the pixels of a scan show, before any task has a say."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inference.checking.features import embed
from inference.checking.looks import Contrast, Look
from inference.checking.reference import Array, Reference
from inference.checking.views import Plane, View

# How much doubt it adds that the classifier is sure of another look, in units of strangeness.
_DISSENT = 2.0
_NAMEABLE = 2.0  # strangeness beyond which a look's name would mislead


@dataclass(frozen=True)
class Findings:
    doubt: dict[Look, float]  # that the scan has each look: about 0 for a typical example of it
    likeliest: Look  # OTHER if it is not much like anything known
    contrast: dict[Contrast, float]  # probabilities, which mean something only for a head MR
    planes: Array  # likewise, (views, planes)

    def plane_of(self, views: slice) -> tuple[Plane, float]:
        probabilities = self.planes[views].mean(axis=0)
        return Plane(int(probabilities.argmax())), float(probabilities.max())


def examine(views: Sequence[View], reference: Reference) -> Findings:
    features = embed(views) / reference.scale
    chances = dict(zip(Look, reference.look.probabilities(features).mean(axis=0).tolist(), strict=True))
    # The most ordinary third of the views counts: a tumor, an implant or a marker makes the others strange.
    ordinary = slice(-(-len(views) // 3))
    strangeness = {look: float(np.sort(reference.clouds[look].strangeness(features))[ordinary].mean()) for look in Look}
    likeliest = max(Look, key=chances.__getitem__)
    return Findings(
        doubt={look: strangeness[look] + _DISSENT * (1 - chances[look]) for look in Look},
        likeliest=likeliest if strangeness[likeliest] < _NAMEABLE and chances[likeliest] > 0.5 else Look.OTHER,
        contrast=dict(zip(Contrast, reference.contrast.probabilities(features).mean(axis=0).tolist(), strict=True)),
        planes=reference.plane.probabilities(features),
    )
