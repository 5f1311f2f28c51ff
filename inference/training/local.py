"""A site's training and validation on its own dataset. Studies stream from disk, so memory stays flat."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from inference.examples import Example, Split
from inference.models.backbones import backbone
from inference.models.layout import Layout, Weights
from inference.models.network import Network, Tensors, as_tensors, head
from inference.models.recipes import Recipe
from inference.models.slices import VOLUME, combine, deciding_slices, probabilities, study_logits
from inference.tasks import Task
from inference.training.cache import FeatureCache
from inference.training.head import HeadSums, projection
from inference.training.metrics import Tally

Progress = Callable[[str, int, int], None]  # stage, done, total

_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class _Row:
    prepared: Path
    target: tuple[bool, ...]  # by label
    share: float  # one over its patient's number of studies


class LocalTrainer:
    def __init__(self, task: Task, recipe: Recipe, examples: Sequence[Example], progress: Progress) -> None:
        self._task, self._recipe, self._progress = task, recipe, progress
        self._layout = Layout(task, recipe)
        self._training = _rows(task, [example for example in examples if example.split is Split.TRAIN])
        self._validation = _rows(task, [example for example in examples if example.split is Split.VALIDATION])
        self._tallies = lru_cache(3)(self._tally)  # the best model so far is asked about again in each round
        self.patients = len({example.patient for example in examples})
        self.training_patients = round(sum(row.share for row in self._training))
        self.training_studies = len(self._training)

    @cached_property
    def _network(self) -> Network:
        return Network(backbone(self._recipe.backbone), self._recipe)

    @cached_property
    def _cache(self) -> FeatureCache:
        return FeatureCache(self._network, self._recipe)

    def head_sums(self, dimensions: int) -> HeadSums:
        """One row a study: the mean of its slices' frozen features, projected."""
        basis = projection(self._recipe.features, dimensions)
        sums = HeadSums.zero(dimensions, len(self._task.labels))
        for start in range(0, len(self._training), _ROWS_AT_ONCE):
            rows = self._training[start : start + _ROWS_AT_ONCE]
            features, volumes = [], 0.0
            for done, row in enumerate(rows, start + 1):
                slices = self._cache.features(row.prepared)
                features.append(slices.double().mean(0).cpu().numpy())
                volumes += row.share * (len(slices) >= VOLUME)
                self._progress("Reading features", done, len(self._training))
            targets = np.array([row.target for row in rows], float)
            sums = sums.plus(np.stack(features) @ basis, targets, np.array([row.share for row in rows]), volumes)
        return sums

    def fine_tune(self, weights: Weights, seed: int) -> Weights:
        recipe, random = self._recipe, np.random.default_rng(seed)
        trained = {name: tensor.requires_grad_() for name, tensor in as_tensors(self._layout.named(weights)).items()}
        optimizer = torch.optim.Adam(
            {"params": [tensor], "lr": recipe.head_rate if name.startswith("head.") else recipe.adapter_rate}
            for name, tensor in trained.items()
        )
        order = random.permutation(len(self._training))[: recipe.steps * recipe.batch]
        # The rate falls through the round, so that the last few studies do not pull the scores their way.
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, math.ceil(len(order) / recipe.batch))
        for done, row in enumerate(self._each("Training", [self._training[index] for index in order]), 1):
            frozen = self._cache.features(row.prepared)
            with torch.no_grad():
                chosen = deciding_slices(self._task, head(frozen, trained))
            chosen = chosen[random.permutation(len(chosen))[: recipe.slices].tolist()]
            logits = head(self._network.features(self._cache.tokens(row.prepared)[chosen], trained), trained)
            importance = row.share * self.training_studies / self.training_patients  # 1 on average
            (self._loss(combine(self._task, logits, len(frozen)), row) * importance / recipe.batch).backward()
            if done % recipe.batch == 0 or done == len(order):
                torch.nn.utils.clip_grad_norm_(trained.values(), 1.0, error_if_nonfinite=True)
                optimizer.step()
                optimizer.zero_grad()
                schedule.step()
        return self._layout.flat({name: tensor.detach().cpu().numpy() for name, tensor in trained.items()})

    def validate(self, weights: Weights) -> Tally:
        return self._tallies(weights.tobytes())

    @torch.no_grad()
    def _tally(self, model: bytes) -> Tally:
        weights = np.frombuffer(model, np.float32)
        trained, head_only = as_tensors(self._layout.named(weights)), self._layout.is_head_only(weights)
        rows = self._validation
        scores, losses = np.zeros((len(rows), len(self._task.labels))), np.zeros(len(rows))
        for index, row in enumerate(self._each("Validating", rows)):
            logits = study_logits(self._task, head(self._features(row, None if head_only else trained), trained))
            scores[index], losses[index] = probabilities(self._task, logits).cpu(), self._loss(logits, row).item()
        targets = np.array([row.target for row in rows], float).reshape(scores.shape)
        return Tally.of(scores, targets, losses, np.array([row.share for row in rows]))

    def _features(self, row: _Row, adapters: Tensors | None) -> Tensor:
        if adapters is None:
            return self._cache.features(row.prepared)
        return self._network.features(self._cache.tokens(row.prepared), adapters)

    def _loss(self, logits: Tensor, row: _Row) -> Tensor:
        loss = binary_cross_entropy_with_logits if self._task.multi_label else cross_entropy
        return loss(logits, logits.new_tensor(row.target))

    def _each(self, stage: str, rows: Sequence[_Row]) -> Iterator[_Row]:
        for done, row in enumerate(rows, 1):
            yield row
            self._progress(stage, done, len(rows))


def _rows(task: Task, examples: Sequence[Example]) -> list[_Row]:
    studies = Counter(example.patient for example in examples)
    rows = []
    for example in examples:
        target = tuple(label in example.labels for label in task.labels)
        if not set(example.labels) <= {*task.labels, task.normal} or not (task.multi_label or sum(target) == 1):
            raise ValueError(f"The labels {example.labels} do not fit the task {task.name}. Import the dataset again.")
        rows.append(_Row(example.prepared, target, 1 / studies[example.patient]))
    return rows
