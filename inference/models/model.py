"""A trained model, ready to score prepared studies."""

from dataclasses import dataclass
from pathlib import Path

import torch

from inference.models.backbones import backbone
from inference.models.cards import Card, read_model
from inference.models.layout import Layout, Weights
from inference.models.network import Network, as_tensors, head
from inference.models.slices import deciding_slices, probabilities, study_logits
from inference.prepared import Prepared
from inference.tasks import TASKS, SliceRule


@dataclass(frozen=True)
class Scores:
    scores: dict[str, float]  # probabilities by label
    worst_slice: int | None  # the index of the slice that drove the score, where the task's rule ranks slices


class Model:
    def __init__(self, card: Card, weights: Weights, base: torch.nn.Module) -> None:
        self.card = card
        self._task = TASKS[card.task]
        self._network = Network(base, card.recipe)
        self._trained = as_tensors(Layout(self._task, card.recipe).named(weights))

    @classmethod
    def load(cls, path: Path) -> "Model":
        card, weights = read_model(path)
        return cls(card, weights, backbone(card.backbone))

    @torch.no_grad()
    def score(self, prepared: Prepared) -> Scores:
        task = self._task
        logits = head(self._network.features(self._network.tokens(prepared), self._trained), self._trained)
        if not logits.isfinite().all():
            raise FloatingPointError(f"Model {self.card.version} gave a score that is not a number. Train it again.")
        scores = probabilities(task, study_logits(task, logits)).tolist()
        worst = int(deciding_slices(task, logits)[0]) if task.slice_rule is SliceRule.WORST else None
        return Scores(dict(zip(task.labels, scores, strict=True)), worst)
