"""A site's sums, training and tallies on its own dataset. Studies stream from disk, so memory stays flat."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np
import torch

from inference.evaluation.calibration import Calibration
from inference.evaluation.census import Census
from inference.evaluation.tally import Tally
from inference.evaluation.vectors import Floats, shares, truths
from inference.examples import Example, Split
from inference.models.encodings import Encodings
from inference.models.layout import Layout, Weights
from inference.models.model import Scorer
from inference.models.networks import Encoded, network_for, standardized
from inference.models.recipes import Recipe, Stretch
from inference.models.slices import deciding_slices, expected
from inference.tasks import SliceRule, Task
from inference.training.descent import Descended, Descent, Lessons
from inference.training.head import HeadSums, projection
from inference.training.summary import Summary

Progress = Callable[[str, int, int], None]  # stage, done, total
Item = TypeVar("Item")

_ROWS_AT_ONCE = 256


class LocalTrainer:
    def __init__(self, task: Task, recipe: Recipe, examples: Sequence[Example], progress: Progress) -> None:
        for example in examples:
            _check_labels(task, example)
        self._task, self._recipe, self._progress = task, recipe, progress
        self._layout = Layout(task, recipe)
        self._splits = {split: [example for example in examples if example.split is split] for split in Split}
        self._training = self._splits[Split.TRAIN]
        self._shares = shares(self._training)
        self._targets = targets_of(task, self._training)
        self.census = Census.of(task, self._training)
        self.patients = len({example.patient for example in examples})

    @cached_property
    def _encodings(self) -> Encodings:
        return Encodings(network_for(self._recipe))

    def summary(self) -> Summary:
        moments = np.zeros((3, Summary.values(self._layout)))
        if moments.size:
            for example, share in zip(self._each("Reading features", self._training), self._shares, strict=True):
                moments += share * _moments(self._encodings.of_study(example.prepared))
        return Summary(self.census, moments)

    def head_sums(self, weights: Weights, dimensions: int, *, from_errors: bool) -> HeadSums:
        """One row a study: the mean of its slices' standardized features, projected."""
        task, scorer = self._task, Scorer(self._task, self._recipe, weights)
        basis = projection(self._recipe.features, dimensions)
        vector = np.zeros(HeadSums.size(dimensions, len(task.labels)))
        for start in self._each("Solving the head", range(0, len(self._training), _ROWS_AT_ONCE)):
            part = slice(start, start + _ROWS_AT_ONCE)
            rows, answers = [], []
            for example in self._training[part]:
                study = self._encodings.of_study(example.prepared)
                rows.append(standardized(study["features"], scorer.tensors).double().mean(0).cpu().numpy())
                answers.append(
                    expected(task, scorer.outputs(study)).tolist() if from_errors else [0] * len(task.labels)
                )
            said = np.array(answers, np.float64)
            curvatures = np.zeros_like(said) if task.estimates_age else said * (1 - said)
            vector += HeadSums.of(
                np.stack(rows) @ basis, self._targets[part] - said, self._shares[part], curvatures
            ).vector()
        return HeadSums.from_vector(vector, dimensions, len(task.labels))

    def fine_tune(self, weights: Weights, stretch: Stretch, correction: Weights | None = None) -> Descended:
        """One round's steps. `correction` is added to every gradient."""
        descent = Descent(self._task, self._recipe, weights, self.census, correction)
        return descent.run(
            self.lessons(weights), self._encodings, stretch, lambda batches: self._each("Training", batches)
        )

    def lessons(self, weights: Weights) -> Lessons:
        """The slices to train on: all of a study's, or those that decide its score where its worst ones do."""
        scorer, chosen = Scorer(self._task, self._recipe, weights), []
        for example in self._training:
            if example.slices <= 1 or not self._recipe.architecture.by_slice:
                chosen.append([0])
            elif self._task.slice_rule is SliceRule.WORST:
                logits = scorer.slice_logits(self._encodings.of_study(example.prepared))
                chosen.append(deciding_slices(self._task, logits).tolist())
            else:
                chosen.append(list(range(example.slices)))
        counts = np.array([len(slices) for slices in chosen], int)
        return Lessons(
            [
                (example.prepared, index)
                for example, slices in zip(self._training, chosen, strict=True)
                for index in slices
            ],
            np.repeat(self._targets, counts, axis=0),
            np.repeat(self._shares / counts, counts),
        )

    def tally(self, weights: Weights, split: Split, calibration: Calibration | None = None) -> Tally:
        examples = self._splits[split]
        stage = "Testing" if split is Split.TEST else "Validating"
        outputs = Scorer(self._task, self._recipe, weights).score_examples(self._each(stage, examples))
        return Tally.of(self._task, examples, outputs, calibration)

    def _each(self, stage: str, items: Sequence[Item]) -> Iterator[Item]:
        for done, item in enumerate(items, 1):
            yield item
            self._progress(stage, done, len(items))


def _moments(study: Encoded) -> Floats:
    """Of the study's mean features, and then over its patch tokens."""
    features = study["features"].double().mean(0)
    moments = torch.stack([features.isfinite(), features, features**2]).nan_to_num(0)
    if "tokens" in study:
        tokens = study["tokens"].flatten(0, 1).float()
        moments = torch.cat(
            [moments, torch.stack([torch.ones_like(tokens[0]), tokens.mean(0), (tokens**2).mean(0)])], 1
        )
    return moments.cpu().numpy()


def targets_of(task: Task, examples: Sequence[Example]) -> Floats:
    if task.estimates_age:
        return np.array([example.age for example in examples], np.float64).reshape(-1, 1)
    return truths(task, examples).astype(np.float64)


def _check_labels(task: Task, example: Example) -> None:
    if task.estimates_age:
        fits = example.age is not None
    else:
        fits = set(example.labels) <= {*task.labels, task.normal} and (task.multi_label or len(example.labels) == 1)
    if not fits:
        raise ValueError(f"The labels {example.labels} do not fit the task {task.name}. Import the dataset again.")
