"""A scan after preprocessing: what every model trains on and scores."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save

from inference.files import write_atomically

SIZE = 224  # pixels a side

# Raised whenever the same scan would be prepared differently. A model records the version that it needs.
VERSION = 1


@dataclass(frozen=True, eq=False)
class Prepared:
    images: NDArray[np.uint8]  # (slices, SIZE, SIZE), framed and normalized, with the mask not yet applied
    masks: NDArray[np.bool_]  # the same shape: SAM's brain, head or chest field
    warnings: tuple[str, ...] = ()  # what the pixels gave reason to say
    measures: dict[str, float] = field(default_factory=dict)  # by name; a table task has these, and no images

    @classmethod
    def of_measures(cls, measures: dict[str, float]) -> "Prepared":
        return cls(np.zeros((0, SIZE, SIZE), np.uint8), np.zeros((0, SIZE, SIZE), bool), measures=measures)

    def save(self, path: Path) -> None:
        tensors = {"images": np.ascontiguousarray(self.images), "masks": np.packbits(self.masks, axis=-1)}
        notes = {"warnings": self.warnings, "measures": self.measures}
        write_atomically(path, save(tensors, {name: json.dumps(note) for name, note in notes.items()}))

    @classmethod
    def load(cls, path: Path) -> "Prepared":
        with safe_open(path, "numpy") as file:
            masks = np.unpackbits(file.get_tensor("masks"), axis=-1).astype(bool)
            notes = {name: json.loads(note) for name, note in file.metadata().items()}
            return cls(file.get_tensor("images"), masks, tuple(notes.pop("warnings")), **notes)


def read_slice(path: Path, index: int) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """One image of a saved `Prepared` with its mask, without reading the others."""
    with safe_open(path, "numpy") as file:
        return file.get_slice("images")[index], np.unpackbits(file.get_slice("masks")[index], axis=-1).astype(bool)
