"""One round of gradient descent at a site, the same for every network and strategy."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from inference.device import device
from inference.evaluation.census import Census
from inference.evaluation.vectors import Floats
from inference.models.encodings import Encodings
from inference.models.layout import Layout, Weights
from inference.models.networks import as_tensors, network_for
from inference.models.recipes import Balance, Decay, Optimizer, Recipe, Strategy, Stretch
from inference.tasks import Task
from inference.training.summary import label_shares

_MOST_WEIGHT = 20.0  # of a rare label's patient
_WARM_UP = 3  # steps. Adam starts anew in each round, and its first steps are too long.


@dataclass(frozen=True, eq=False)
class Lessons:
    slices: Sequence[tuple[Path, int]]  # a prepared study, and an index into it
    targets: Floats  # (slices, labels)
    shares: Floats  # a patient's add up to one


@dataclass(frozen=True, eq=False)
class Descended:
    weights: Weights
    gradient: Weights | None  # the mean of the steps' own gradients, if they were corrected


class Descent:
    def __init__(
        self, task: Task, recipe: Recipe, weights: Weights, census: Census, correction: Weights | None
    ) -> None:
        self._task, self._recipe = task, recipe
        self._network, self._layout = network_for(recipe), Layout(task, recipe)
        named = self._layout.named(weights)
        self._tensors = as_tensors(named)
        self._trained = [self._tensors[name].requires_grad_() for name in self._layout.trained]
        self._anchors = [one.detach().clone() for one in self._trained] if recipe.strategy is Strategy.FEDPROX else []
        self._corrections = [] if correction is None else self._like_trained(correction)
        self._gradients = [torch.zeros_like(one) for one in self._corrections]
        balance = _balance(task, recipe.balance, label_shares(task, census), named["prior"].astype(float))
        self._shift, self._label_weights = (
            torch.tensor(part, dtype=torch.float32, device=device()) for part in balance
        )

    def run(
        self, lessons: Lessons, encodings: Encodings, stretch: Stretch, watched: Callable[[range], Iterable[int]]
    ) -> Descended:
        recipe, random, optimizer = self._recipe, np.random.default_rng(stretch.index), self._optimizer()
        an_epoch = math.ceil(len(lessons.slices) / recipe.batch)
        steps = min(recipe.steps, recipe.epochs * an_epoch)
        importance = lessons.shares * len(lessons.shares) / max(lessons.shares.sum(), 1)  # 1 on average
        with torch.random.fork_rng():
            torch.manual_seed(stretch.index)
            for step in watched(range(steps)):
                if step % an_epoch == 0:
                    batches = np.array_split(random.permutation(len(lessons.slices)), an_epoch)
                batch = batches[step % an_epoch]
                encoded = encodings.of_slices([lessons.slices[index] for index in batch])
                logits = self._network.logits(encoded, self._tensors, training=True)
                losses = self._losses(logits, lessons.targets[batch])
                (losses * losses.new_tensor(importance[batch])).mean().backward()
                self._adjust_gradients()
                factor = rate_factor(recipe, stretch, step, steps, step // an_epoch)
                for group in optimizer.param_groups:
                    group["lr"] = factor * group["full"]
                optimizer.step()
                optimizer.zero_grad()
        sums = [one.flatten().cpu().numpy() for one in self._gradients]
        return Descended(self.weights(), np.concatenate(sums) / max(steps, 1) if sums else None)

    def weights(self) -> Weights:
        return self._layout.flat({name: one.detach().cpu().numpy() for name, one in self._tensors.items()})

    def _losses(self, logits: Tensor, truth: Floats) -> Tensor:
        logits = logits + self._shift
        targets = logits.new_tensor(truth)
        if self._task.estimates_age:
            return (logits - targets).square().sum(1) / 2
        if self._task.multi_label:
            return binary_cross_entropy_with_logits(
                logits, targets, pos_weight=self._label_weights, reduction="none"
            ).mean(1)
        return cross_entropy(logits, targets, self._label_weights, reduction="none")

    @torch.no_grad()
    def _adjust_gradients(self) -> None:
        gradients = [one.grad for one in self._trained if one.grad is not None]
        if not torch.nn.utils.get_total_norm(gradients).isfinite():
            raise FloatingPointError("Training diverged. Plan the run again with a lower rate.")
        if self._recipe.exact_head and self._recipe.optimizer is Optimizer.SGD:
            gradients[0].add_(self._trained[0] - self._tensors["head.anchor"], alpha=self._recipe.weight_decay)
        for gradient, one, anchor in zip(gradients, self._trained, self._anchors, strict=False):
            gradient.add_(one - anchor, alpha=self._recipe.proximal)
        for gradient, total, correction in zip(gradients, self._gradients, self._corrections, strict=False):
            total.add_(gradient)
            gradient.add_(correction)

    def _optimizer(self) -> torch.optim.Optimizer:
        recipe, (weight, bias, *others) = self._recipe, self._trained
        groups: list[dict[str, Any]] = [
            {
                "params": [weight, bias],
                "full": recipe.head_rate if recipe.exact_head else recipe.rate,
                "weight_decay": 0,
            },
            {"params": others, "full": recipe.rate},
        ]
        if recipe.optimizer is Optimizer.SGD:
            return torch.optim.SGD(groups, weight_decay=recipe.weight_decay)
        return torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)

    def _like_trained(self, flat: Weights) -> list[Tensor]:
        parts = torch.tensor(flat, device=device()).split([one.numel() for one in self._trained])
        return [part.view_as(one) for part, one in zip(parts, self._trained, strict=True)]


def _balance(task: Task, balance: Balance, here: Floats, everywhere: Floats) -> tuple[Floats, Floats]:
    """What to add to the logits and how to weigh each label, from its shares at this site and in the federation."""
    shift, weights = np.zeros(len(here)), np.ones(len(here))
    if task.estimates_age:
        return shift, weights
    if balance is Balance.PRIOR:
        shift = logit(here) - logit(everywhere) if task.multi_label else np.log(here / everywhere)
    elif balance is Balance.WEIGHTS:
        weights = ((1 - here) / here if task.multi_label else 1 / (len(here) * here)).clip(max=_MOST_WEIGHT)
    return shift, weights


def rate_factor(recipe: Recipe, stretch: Stretch, step: int, steps: int, epoch: int) -> float:
    if recipe.decay is Decay.COSINE:
        done = (stretch.index + step / steps) / stretch.count
        return min(1, (step + 1) / _WARM_UP) * (1 + math.cos(math.pi * done)) / 2
    return 0.9 ** ((stretch.index * recipe.epochs + epoch) // 5) if recipe.decay is Decay.STEPPED else 1
