"""What known scans look like to DINOv2, and how a new view compares with them."""

from dataclasses import asdict, dataclass, fields
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save
from scipy.special import softmax

from inference.checking.looks import Look

SHIPPED = Path(__file__).with_name("reference.safetensors")

_CLASSIFIERS = ("look", "plane", "contrast", "facing")

Array = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Classifier:
    weights: Array  # (classes, features), with the classes in their enum's order
    biases: Array

    def probabilities(self, features: Array) -> Array:
        return softmax(features @ self.weights.T + self.biases, axis=1)


@dataclass(frozen=True, eq=False)
class Cloud:
    """The features of one look, as a Gaussian with a few main axes and one spread for all other directions."""

    centre: Array
    axes: Array  # (axes, features), orthonormal
    spreads: Array  # the standard deviation along each axis, then that of the rest
    landmarks: Array  # the median and the 99th percentile of the distances of patients that it was not fitted to

    def distance(self, features: Array) -> Array:
        offsets = features - self.centre
        along = offsets @ self.axes.T
        rest = np.linalg.norm(offsets - along @ self.axes, axis=1)
        return np.linalg.norm(np.column_stack([along, rest]) / self.spreads, axis=1)

    def strangeness(self, features: Array) -> Array:
        """0 for a typical example of the look, and 1 for the strangest in a hundred."""
        typical, rare = self.landmarks
        return (self.distance(features) - typical) / (rare - typical)


@dataclass(frozen=True, eq=False)
class Reference:
    """Classifiers say which known thing a view is most like; clouds say whether it is much like that thing at all."""

    scale: Array  # what each feature is divided by before any of the rest sees it
    look: Classifier
    plane: Classifier
    contrast: Classifier
    facing: Classifier
    clouds: dict[Look, Cloud]

    def save(self, path: Path) -> None:
        parts: dict[str, Classifier | Cloud] = {name: getattr(self, name) for name in _CLASSIFIERS}
        parts |= {look.value: cloud for look, cloud in self.clouds.items()}
        tensors = {f"{name}.{field}": value for name, part in parts.items() for field, value in asdict(part).items()}
        tensors["scale"] = self.scale
        # The axes are nearly all of the file, and being unit vectors they lose nothing that matters in half precision.
        types = {name: np.float16 if name.endswith(".axes") else np.float32 for name in tensors}
        path.write_bytes(save({name: np.ascontiguousarray(tensors[name], types[name]) for name in tensors}))

    @classmethod
    def load(cls, path: Path) -> "Reference":
        tensors = load_file(path)

        def arrays(name: str, part: type) -> list[Array]:
            return [tensors[f"{name}.{field.name}"].astype(np.float32) for field in fields(part)]

        classifiers = {name: Classifier(*arrays(name, Classifier)) for name in _CLASSIFIERS}
        return cls(tensors["scale"], clouds={look: Cloud(*arrays(look, Cloud)) for look in Look}, **classifiers)


@cache
def shipped_reference() -> Reference:
    return Reference.load(SHIPPED)
