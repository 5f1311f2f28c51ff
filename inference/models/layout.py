"""A model's values, as named tensors and as the one flat vector that travels. Needs no torch."""

import json
import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from inference.models.architectures import Family
from inference.models.recipes import Recipe
from inference.tasks import Task
from inference.weights import weights_file

Weights = NDArray[np.float32]  # flat, in the order of `Layout.shapes`
Shapes = dict[str, tuple[int, ...]]

PROBE_HEADS = 4  # how many things a probe can attend to at once
BACKBONE = "backbone."  # before the names that timm gives
_BUFFERS = ("running_mean", "running_var", "num_batches_tracked")


class Layout:
    """First what gradients train, then BatchNorm's buffers, then what the run's first sum fixes."""

    def __init__(self, task: Task, recipe: Recipe) -> None:
        self.recipe = recipe
        labels, architecture = len(task.labels), recipe.architecture
        inputs, hidden, width = recipe.features, recipe.hidden, architecture.width
        learned: Shapes = {}
        self.fixed: Shapes = {"prior": (labels,), "features.center": (inputs,), "features.scale": (inputs,)}
        if architecture.family is Family.PROBE:
            learned = {
                "probe.embed": (hidden, width),
                "probe.places": (architecture.grid**2, hidden),
                "probe.attend": (PROBE_HEADS, hidden),
                "probe.out": (labels, PROBE_HEADS * hidden),
            }
            self.fixed |= {"tokens.center": (width,), "tokens.scale": (width,)}
        elif architecture.family is Family.CONVNET:
            inputs = width * architecture.grid**2
            if hidden:
                learned, inputs = {"dense.weight": (hidden, inputs), "dense.bias": (hidden,)}, hidden
            if not recipe.frozen:
                learned |= {BACKBONE + name: tuple(shape) for name, shape in _timm_shapes()[recipe.backbone].items()}
        learned = {"head.weight": (labels, inputs), "head.bias": (labels,), **learned}
        if recipe.exact_head:  # the head that the run began with, to which weight decay pulls it back
            self.fixed["head.anchor"] = learned["head.weight"]
        self.trained = {name: shape for name, shape in learned.items() if not name.endswith(_BUFFERS)}
        self.shapes = self.trained | learned | self.fixed
        self.sizes = [math.prod(shape) for shape in self.shapes.values()]
        self.size = sum(self.sizes)
        self.fixed_size = sum(self.sizes[-len(self.fixed) :])
        self.trained_size = sum(self.sizes[: len(self.trained)])

    def named(self, weights: Weights) -> dict[str, NDArray[np.float32]]:
        """Views into the flat vector."""
        parts = np.split(weights, np.cumsum(self.sizes)[:-1])
        return {name: part.reshape(shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=True)}

    def flat(self, tensors: Mapping[str, NDArray[np.float32]]) -> Weights:
        return np.concatenate([tensors[name].ravel() for name in self.shapes])

    def untrained(self) -> Weights:
        """The pretrained backbone and seeded hidden layers, under a head that answers zero."""
        weights = np.zeros(self.size, np.float32)
        tensors, random = self.named(weights), np.random.default_rng(0)
        for name, tensor in tensors.items():
            if name in ("probe.embed", "probe.attend", "dense.weight"):
                tensor[:] = random.uniform(-1, 1, tensor.shape) / math.sqrt(tensor.shape[1])
            elif name.endswith(".scale"):
                tensor[:] = 1
            elif name == "prior":
                tensor[:] = 0.5
            elif name.startswith(BACKBONE):
                with safe_open(weights_file(self.recipe.backbone), "numpy") as file:
                    tensor[...] = file.get_tensor(name.removeprefix(BACKBONE))
        return weights

    def begin_run(self, weights: Weights, label_shares: NDArray[np.float64]) -> None:
        tensors = self.named(weights)
        tensors["prior"][:] = label_shares
        if self.recipe.exact_head:
            tensors["head.anchor"][:] = tensors["head.weight"]

    def mend_buffers(self, weights: Weights) -> None:
        """After averaging: counters are made whole again, and no variance is left below zero by rounding."""
        for name, tensor in self.named(weights).items():
            if name.endswith("num_batches_tracked"):
                np.rint(tensor, out=tensor)
            elif name.endswith("running_var"):
                tensor.clip(0, out=tensor)


@cache
def _timm_shapes() -> dict[str, dict[str, list[int]]]:
    """Of each convolutional backbone, so that a coordinator needs no torch to know them. A test holds them to timm."""
    return json.loads(Path(__file__).with_name("shapes.json").read_text())
