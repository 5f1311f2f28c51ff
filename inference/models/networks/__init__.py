"""One module for each family of network. A network holds no trained value: it is given them with each call."""

import importlib
from collections.abc import Mapping
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from inference.device import device
from inference.models.recipes import Recipe
from inference.prepared import Prepared

Tensors = Mapping[str, Tensor]  # a model's values, named as in `Layout`
Encoded = Mapping[str, Tensor]  # what no training changes, each with a row for every slice


class Network(Protocol):
    cache_key: str | None  # names what `encode` does, if that is slow enough to keep

    def warm(self) -> None:
        """Load the backbone now."""

    def encode(self, prepared: Prepared) -> Encoded:
        """On the CPU, where it is stored."""

    def logits(self, encoded: Encoded, tensors: Tensors, *, training: bool = False) -> Tensor:
        """(slices, labels)"""

    def explain(self, encoded: Encoded, tensors: Tensors) -> tuple[Tensor, Tensor | None]:
        """The logits, and each place's part in them (slices, labels, rows, columns) where there is an image."""


def network_for(recipe: Recipe) -> Network:
    # By name, so that a table's site does not wait for timm to be imported.
    return importlib.import_module(f"{__name__}.{recipe.architecture.family}").Network(recipe)


def as_tensors(named: Mapping[str, NDArray[np.float32]]) -> dict[str, Tensor]:
    return {name: torch.tensor(values, device=device()) for name, values in named.items()}


def on_device(encoded: Encoded, rows: slice = slice(None)) -> Encoded:
    return {name: tensor[rows].to(device()) for name, tensor in encoded.items()}


def standardized(features: Tensor, tensors: Tensors) -> Tensor:
    """Z-scores by the federation's mean and deviation. A missing measure counts as the mean."""
    return ((features - tensors["features.center"]) / tensors["features.scale"]).nan_to_num(0)


def head(inputs: Tensor, tensors: Tensors) -> Tensor:
    return torch.nn.functional.linear(inputs, tensors["head.weight"], tensors["head.bias"])
