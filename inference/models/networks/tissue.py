"""A linear model on a map of gray matter inside SAM's brain mask, as voxel-based morphometry measures atrophy.

With a few hundred patients it tells dementia from health better than a pretrained network's features do.
"""

from functools import lru_cache

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from scipy.fft import dct
from torch import Tensor

from inference.models.networks import Encoded, Tensors, head, standardized
from inference.models.recipes import Recipe
from inference.prepared import Prepared

# On the prepared scale, where white matter is 0.7.
_GRAY, _GRAY_SPREAD = 0.48, 0.2
_EDGE = 0.03  # a step a pixel. Where white matter meets fluid, pixels are as bright as gray matter but are not flat.
_THROUGH_PLANE = (
    8  # a slab is about an eighth as deep as it is long, so its waves through the slices are that much finer
)
_BRAIN = np.s_[1:27, 3:25]  # the places of the grid that a framed brain reaches


class Network:
    """A study has one row of features: the smoothest terms of its map's cosine transform."""

    def __init__(self, recipe: Recipe) -> None:
        self._grid, self._terms = recipe.architecture.grid, recipe.features
        self.cache_key: str | None = "tissue"

    def warm(self) -> None:
        pass

    def encode(self, prepared: Prepared) -> Encoded:
        maps = np.stack([self._gray_matter(*one) for one in zip(prepared.images, prepared.masks, strict=True)])
        features = np.tensordot(_waves(len(maps), self._grid, self._terms), maps, 3) / len(maps)
        return {"features": torch.from_numpy(features[None]), "slices": torch.tensor([len(maps)])}

    def logits(self, encoded: Encoded, tensors: Tensors, *, training: bool = False) -> Tensor:
        return head(standardized(encoded["features"], tensors), tensors)

    def explain(self, encoded: Encoded, tensors: Tensors) -> tuple[Tensor, Tensor]:
        """The waves are orthogonal, so a logit is the sum over places of the map's departure times its weight."""
        slices, features = int(encoded["slices"]), standardized(encoded["features"], tensors)
        waves = features.new_tensor(_waves(slices, self._grid, self._terms))
        departure, weights = (torch.tensordot(part, waves, 1) for part in (features, tensors["head.weight"]))
        return head(features, tensors), (departure * weights).transpose(0, 1) / slices

    def _gray_matter(self, image: NDArray[np.uint8], mask: NDArray[np.bool_]) -> NDArray[np.float32]:
        brightness = image / np.float32(255)
        edges = np.hypot(*np.gradient(cv2.GaussianBlur(brightness, (0, 0), 1)))
        gray = (1 - abs(brightness - _GRAY) / _GRAY_SPREAD).clip(0) * np.exp(-edges / _EDGE) * mask
        return np.asarray(cv2.resize(gray, (self._grid,) * 2, interpolation=cv2.INTER_AREA), np.float32)


@lru_cache(4)
def _waves(slices: int, grid: int, terms: int) -> NDArray[np.float32]:
    """(terms, slices, grid, grid), the smoothest first. All are symmetric, since left and right may not be known."""
    rows, columns = (dct(np.eye(part.stop - part.start), axis=0, norm="ortho") for part in _BRAIN)
    orders = np.indices((len(rows) // _THROUGH_PLANE + 1, len(rows), len(columns) // 2)).reshape(3, -1)
    roughness = np.linalg.norm(orders.T * (_THROUGH_PLANE, 1, 2 * len(rows) / len(columns)), axis=1)
    through, down, across = orders[:, roughness.argsort(kind="stable")[:terms]]
    depths = np.cos(np.pi * through[:, None] * (np.arange(slices) + 0.5) / slices)
    depths *= np.where(through == 0, 1, np.sqrt(2) * (through < slices))[:, None]
    waves = np.zeros((terms, slices, grid, grid), np.float32)
    waves[:, :, *_BRAIN] = np.einsum("ts,tr,tc->tsrc", depths, rows[down], columns[2 * across])
    return waves
