"""A model's weights on their network, ready to score prepared studies."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from inference.evaluation.vectors import Floats
from inference.examples import Example
from inference.models.cards import Card, read_model
from inference.models.encodings import Encodings
from inference.models.layout import Layout, Weights
from inference.models.networks import Encoded, as_tensors, network_for, on_device
from inference.models.networks.linear import check_measures
from inference.models.recipes import Recipe
from inference.models.slices import deciding_slices, study_logits
from inference.prepared import Prepared
from inference.tasks import TASKS, SliceRule, Task

_CHUNK = 16  # slices in one pass, which bounds memory


@dataclass(frozen=True, eq=False)
class Scores:
    outputs: Floats  # (labels,): logits before calibration, or years
    worst_slice: int | None  # the index of the slice that drove the score, where the task's rule ranks slices
    evidence: NDArray[np.float32] | None  # (slices, labels, rows, columns): each place's part in each logit
    warnings: tuple[str, ...] = ()


class Scorer:
    """Weights that have no card yet, as during a run."""

    def __init__(self, task: Task, recipe: Recipe, weights: Weights) -> None:
        self._task, self._recipe = task, recipe
        self.network = network_for(recipe)
        self.tensors = as_tensors(Layout(task, recipe).named(weights))

    @torch.no_grad()
    def score(self, prepared: Prepared) -> Scores:
        task, warnings = self._task, check_measures(self._recipe, prepared)
        parts = [self.network.explain(chunk, self.tensors) for chunk in _chunks(self.network.encode(prepared))]
        logits, places = (
            _finite(torch.cat([part for part, _ in parts])),
            [part for _, part in parts if part is not None],
        )
        return Scores(
            study_logits(task, logits).double().cpu().numpy(),
            int(deciding_slices(task, logits)[0]) if task.slice_rule is SliceRule.WORST else None,
            torch.cat(places).cpu().numpy() if places else None,
            warnings,
        )

    def score_examples(self, examples: Iterable[Example]) -> Floats:
        """The outputs (studies, labels)."""
        encodings = Encodings(self.network)
        rows = [self.outputs(encodings.of_study(example.prepared)).tolist() for example in examples]
        return np.array(rows, np.float64).reshape(-1, len(self._task.labels))

    def outputs(self, study: Encoded) -> Tensor:
        return study_logits(self._task, self.slice_logits(study))

    @torch.no_grad()
    def slice_logits(self, study: Encoded) -> Tensor:
        return _finite(torch.cat([self.network.logits(chunk, self.tensors) for chunk in _chunks(study)]))


class Model(Scorer):
    def __init__(self, card: Card, weights: Weights) -> None:
        super().__init__(TASKS[card.task], card.recipe, weights)
        self.card = card

    @classmethod
    def load(cls, path: Path) -> "Model":
        return cls(*read_model(path))


def _chunks(study: Encoded) -> Iterator[Encoded]:
    for start in range(0, len(next(iter(study.values()))), _CHUNK):
        yield on_device(study, slice(start, start + _CHUNK))


def _finite(logits: Tensor) -> Tensor:
    if not logits.isfinite().all():
        raise FloatingPointError("The model gave a score that is not a number. Train it again.")
    return logits
