"""What a site answers to each question, before any masking."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from federation.plans import Plan
from federation.questions import Figures, Question
from federation.secure_sum.contributions import Contribution
from inference.evaluation.tally import Tally
from inference.examples import Example, Split
from inference.files import write_atomically
from inference.models.layout import Layout, Weights
from inference.models.recipes import Strategy
from inference.tasks import TASKS
from inference.training.local import LocalTrainer, Progress

# The fewest patients for which a site gives a figure of its own. One patient's loss is that patient's score.
_FEWEST_FOR_LOSS = 2
_FEWEST_FOR_METRIC = 5


class Answers:
    def __init__(self, plan: Plan, examples: Sequence[Example], progress: Progress, folder: Path) -> None:
        self._plan, self._folder = plan, folder
        self._layout = Layout(TASKS[plan.task], plan.recipe)
        self.trainer = LocalTrainer(TASKS[plan.task], plan.recipe, examples, progress)
        self.rows = self.trainer.census.studies

    def summary(self, question: Question, weights: Weights) -> Contribution:
        return statistics(self.trainer.summary().vector())

    def count(self, question: Question, weights: Weights) -> Contribution:
        return statistics([self.trainer.census.studies])

    def head(self, question: Question, weights: Weights) -> Contribution:
        sums = self.trainer.head_sums(weights, question.dimensions, from_errors=self._plan.head_from_errors)
        return statistics(np.concatenate([self.trainer.census.vector(), sums.vector()]))

    def update(self, question: Question, sent: Weights) -> Contribution:
        weights, control = np.split(sent, [self._layout.size])
        scaffold = self._plan.recipe.strategy is Strategy.SCAFFOLD
        correction = control - self._own_control(question.round, control) if scaffold else None
        descended = self.trainer.fine_tune(weights, self._plan.stretch(question.round), correction)
        change = np.subtract(descended.weights, weights, out=descended.weights)
        if descended.gradient is not None:
            write_atomically(self._control_file(question.round), descended.gradient.data)
            self._control_file(question.round - 2).unlink(missing_ok=True)
            change = np.concatenate([change, descended.gradient - control])
        return Contribution(np.zeros(0), change, self.trainer.census.patients, None)

    def validate(self, question: Question, weights: Weights) -> Contribution:
        tally = self.trainer.tally(weights, Split.VALIDATION)
        return statistics(tally.vector(), self.figures(tally))

    def figures(self, tally: Tally) -> Figures:
        return Figures(
            patients=self.trainer.patients,
            loss=tally.loss if tally.patients >= _FEWEST_FOR_LOSS else None,
            metric=tally.metric if tally.patients >= _FEWEST_FOR_METRIC else None,
        )

    def _own_control(self, number: int, everyones: Weights) -> Weights:
        """SCAFFOLD's: this site's mean gradient in the round before. One that missed that round makes no correction."""
        file = self._control_file(number - 1)
        return np.fromfile(file, np.float32) if file.exists() else everyones

    def _control_file(self, number: int) -> Path:
        return self._folder / f"control-{number}.f32"


def statistics(values: ArrayLike, figures: Figures | None = None) -> Contribution:
    return Contribution(np.asarray(values, np.float64), np.zeros(0, np.float32), 0, figures)
