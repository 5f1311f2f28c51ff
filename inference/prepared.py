"""A scan after preprocessing: what every model trains on and scores."""

import json
from dataclasses import dataclass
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

    def save(self, path: Path) -> None:
        tensors = {"images": np.ascontiguousarray(self.images), "masks": np.packbits(self.masks, axis=-1)}
        write_atomically(path, save(tensors, {"warnings": json.dumps(self.warnings)}))

    @classmethod
    def load(cls, path: Path) -> "Prepared":
        with safe_open(path, "numpy") as file:
            masks = np.unpackbits(file.get_tensor("masks"), axis=-1).astype(bool)
            return cls(file.get_tensor("images"), masks, tuple(json.loads(file.metadata()["warnings"])))
