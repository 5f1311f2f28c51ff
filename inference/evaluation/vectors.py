"""Sums over patients, and the flat vectors in which they leave a site."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import prod

import numpy as np
from numpy.typing import NDArray

from inference.examples import Example
from inference.tasks import Task

Floats = NDArray[np.float64]
Shapes = Mapping[str, tuple[int, ...]]

SEXES = ("F", "M")
NOBODY = 1e-6  # patients: less than any study's share, and more than a fixed-point sum's rounding


def shares(examples: Sequence[Example]) -> Floats:
    """Each patient counts once: a study's share is one over its patient's number of studies."""
    studies = Counter(one.patient for one in examples)
    return np.array([1 / studies[one.patient] for one in examples], dtype=np.float64)


def truths(task: Task, examples: Sequence[Example]) -> NDArray[np.bool_]:
    """(studies, labels)"""
    rows = [[label in one.labels for label in task.labels] for one in examples]
    return np.array(rows, dtype=bool).reshape(-1, len(task.labels))


def length(shapes: Shapes) -> int:
    return sum(prod(shape) for shape in shapes.values())


def cut_up(vector: Floats, shapes: Shapes) -> dict[str, Floats]:
    if vector.shape != (length(shapes),) or not np.isfinite(vector).all():
        raise ValueError(f"Expected {length(shapes)} finite sums, and got an array of shape {vector.shape}.")
    pieces = np.split(vector.astype(np.float64), np.cumsum([prod(shape) for shape in shapes.values()])[:-1])
    return {name: piece.reshape(shape) for (name, shape), piece in zip(shapes.items(), pieces, strict=True)}
