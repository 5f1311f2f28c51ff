"""The trained values of a model, as named tensors and as the one flat vector that travels. Needs no torch."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from inference.models.recipes import WIDTHS, Recipe
from inference.tasks import Task

Weights = NDArray[np.float32]  # flat, in the order of `Layout.shapes`

# The linear layers of a block that get an adapter, with their inputs and outputs in token widths.
_ADAPTED = {"attn.qkv": (1, 3), "attn.proj": (1, 1), "mlp.fc1": (1, 4), "mlp.fc2": (4, 1)}


class Layout:
    def __init__(self, task: Task, recipe: Recipe) -> None:
        width = WIDTHS[recipe.backbone]
        self.shapes: dict[str, tuple[int, ...]] = {
            "head.weight": (len(task.labels), recipe.features),
            "head.bias": (len(task.labels),),
        }
        for block in range(recipe.tuned_blocks):
            for layer, (inputs, outputs) in _ADAPTED.items():
                self.shapes[f"{block}.{layer}.down"] = (recipe.rank, inputs * width)
                self.shapes[f"{block}.{layer}.up"] = (outputs * width, recipe.rank)
        self.size = sum(map(math.prod, self.shapes.values()))

    def named(self, weights: Weights) -> dict[str, NDArray[np.float32]]:
        """Views into the flat vector."""
        ends = np.cumsum([math.prod(shape) for shape in self.shapes.values()])
        parts = np.split(weights, ends[:-1])
        return {name: part.reshape(shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=True)}

    def flat(self, tensors: Mapping[str, NDArray[np.float32]]) -> Weights:
        return np.concatenate([tensors[name].ravel() for name in self.shapes])

    def with_head(self, weight: NDArray[np.float64], bias: NDArray[np.float64]) -> Weights:
        """This head, and adapters that are ready to learn but change nothing yet."""
        weights = np.zeros(self.size, np.float32)
        random = np.random.default_rng(0)
        tensors = self.named(weights)
        tensors["head.weight"][:], tensors["head.bias"][:] = weight, bias
        for name, tensor in tensors.items():
            if name.endswith(".down"):
                tensor[:] = random.normal(0, tensor.shape[1] ** -0.5, tensor.shape)
        return weights

    def is_head_only(self, weights: Weights) -> bool:
        return not any(tensor.any() for name, tensor in self.named(weights).items() if name.endswith(".up"))
