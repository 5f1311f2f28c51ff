"""The model that a site would have without the federation: the same rounds, on its own patients alone."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from federation.answers import Answers
from federation.plans import Panel, Plan
from federation.questions import Question
from federation.reports import RoundKind, RoundReport
from federation.roll_call import Result
from federation.rounds import Rounds
from federation.secure_sum.coordinator import Total
from inference.examples import Example
from inference.models.cards import Card
from inference.models.layout import Weights
from inference.models.recipes import Strategy
from inference.training.local import Progress

_NODE = 2


def train_alone(plan: Plan, examples: Sequence[Example], progress: Progress, folder: Path) -> tuple[Card, Weights]:
    """From the pretrained backbone, since a model that the plan builds on may hold what other sites taught it."""
    recipe = plan.recipe.with_changes(strategy=Strategy.FEDAVG)
    own = plan.model_copy(update={"recipe": recipe, "base": ""})
    return Rounds(own, _Alone(Answers(own, examples, progress, folder), recipe.features), folder).train()


class _Alone:
    """A `federation.rounds.Sites` of one. Nothing leaves it, so nothing is masked or projected."""

    def __init__(self, answers: Answers, features: int) -> None:
        self._answers, self._features = answers, features

    def begin_round(self, number: int, kind: RoundKind) -> None:
        pass

    def end_round(self, report: RoundReport) -> None:
        pass

    def asked(self) -> set[int]:
        return {_NODE}

    def insist(self, panel: Panel, attempt: Callable[[set[int]], Result]) -> Result:
        return attempt({_NODE})

    def add(
        self, nodes: Collection[int], question: Question, weights: Weights, unmasking: Callable[[tuple[int, ...]], None]
    ) -> Total:
        own = getattr(self._answers, question.topic.action)(question, weights)
        figures = {_NODE: own.figures} if own.figures else {}
        return Total(vector=own.statistics, mean=own.update, weight=own.weight, cohort=(_NODE,), figures=figures)

    def dimensions(self, rows: int) -> int:
        return self._features
