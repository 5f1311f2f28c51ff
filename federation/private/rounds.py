"""The course of a private run. It validates once and keeps the last round: noisy tallies cannot pick a better one."""

from collections.abc import Collection
from pathlib import Path

from federation.checkpoints import Trained
from federation.plans import Plan
from federation.questions import Figures, Question, Topic
from federation.rounds import NO_WEIGHTS, Base, Rounds, Sites
from federation.secure_sum.coordinator import Total
from inference.evaluation.census import Census
from inference.evaluation.tally import Tally
from inference.evaluation.vectors import Floats
from inference.examples import Split
from inference.models.cards import Card
from inference.models.layout import Weights
from inference.privacy.head import PrivateHead
from inference.privacy.summary import PrivateSummary
from inference.privacy.tally import PrivateTally
from inference.privacy.terms import Privacy


class PrivateRounds(Rounds):
    def __init__(self, plan: Plan, privacy: Privacy, sites: Sites, folder: Path, base: Base | None) -> None:
        super().__init__(plan, sites, folder, base)
        self._summary = PrivateSummary(self._task, plan.recipe, privacy, centers=plan.centers)
        self._figures: dict[int, Figures] = {}  # that came with the latest sum

    def tested(self, card: Card, total: Total) -> Card:
        return card.model_copy(update={"evaluation": PrivateTally(self._task, Split.TEST).evaluation(total.vector)})

    def _summarize(self, weights: Weights) -> Census:
        vector = self.ask(Topic.SUMMARY, 1, NO_WEIGHTS).vector
        if not self._base:
            self._summary.start(vector, self._layout, weights)
        return self._summary.census(vector)

    def _head_step(self, weights: Weights) -> tuple[tuple[int, ...], Floats, Floats]:
        total, shares = self.ask(Topic.HEAD, 1, weights), self._layout.named(weights)["prior"].astype(float)
        return total.cohort, *PrivateHead(self._task, self._recipe.features).solve(total.vector, shares)

    def _validate(self, model: Trained) -> Trained:
        if model.round == self._plan.rounds:
            return super()._validate(model)
        model.figures = self._figures
        return model

    def _tally(self, vector: Floats) -> Tally:
        return PrivateTally(self._task, Split.VALIDATION).tally(vector)

    def _is_worse(self, latest: Trained, best: Trained) -> bool:
        return False

    def _add(self, nodes: Collection[int], question: Question, weights: Weights) -> Total:
        total = super()._add(nodes, question, weights)
        self._figures = total.figures
        return total
