"""What a site answers under a private plan. Nothing leaves but what `Releases` has kept, and what follows from that."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from federation.answers import statistics
from federation.own_results import OwnResults
from federation.plans import MINIMUM_PATIENTS, Plan
from federation.private.releases import Releases
from federation.questions import Figures, Question
from federation.secure_sum.contributions import Contribution
from inference.evaluation.figures import evaluate
from inference.evaluation.vectors import Floats
from inference.examples import Example, Split
from inference.models.layout import Weights
from inference.privacy.accounting import Noise
from inference.privacy.local import PrivateTrainer
from inference.privacy.noise import Release, noised
from inference.privacy.summary import PrivateSummary
from inference.privacy.terms import Privacy
from inference.tasks import TASKS
from inference.training.local import Progress


class PrivateAnswers:
    def __init__(
        self, plan: Plan, privacy: Privacy, examples: Sequence[Example], progress: Progress, folder: Path
    ) -> None:
        self._plan, self._task, self._folder = plan, TASKS[plan.task], folder
        self._noise = Noise.of(privacy, plan.recipe, plan.rounds, centers=plan.centers)
        self._releases = Releases(folder)
        self._summary = PrivateSummary(self._task, plan.recipe, privacy, centers=plan.centers)
        self.trainer = PrivateTrainer(self._task, plan.recipe, examples, progress)
        patients = np.array([self.trainer.census.patients], np.float64)
        count = self._releases.once("count", "", lambda: noised(patients, self._noise.count))
        self.rows = max(round(count[0]), MINIMUM_PATIENTS)  # stands in wherever the site's size is needed

    def summary(self, question: Question, weights: Weights) -> Contribution:
        return statistics(self._own_summary())

    def head(self, question: Question, weights: Weights) -> Contribution:
        sums = self._sums(question, lambda: self.trainer.head_total(weights), self._noise.head)
        return statistics(sums, self._figures(question))

    def update(self, question: Question, weights: Weights) -> Contribution:
        def descend() -> Weights:
            census, stretch = self._summary.census(self._own_summary()), self._plan.stretch(question.round)
            return self.trainer.descend(weights, stretch, census, self.rows, self._noise) - weights

        change = self._releases.once(f"update-{question.round}", _asked(question), descend)
        self._releases.retire(f"update-{question.round - 1}")
        return Contribution(np.zeros(0), change, self.rows, self._figures(question))

    def validate(self, question: Question, weights: Weights) -> Contribution:
        sums = self._sums(question, lambda: self.trainer.tally_total(weights, Split.VALIDATION), self._noise.tally)
        return statistics(sums, self._figures(question))

    def test(self, question: Question, weights: Weights) -> Contribution:
        def total() -> Floats:
            self._keep_own_results(question, weights)
            return self.trainer.tally_total(weights, Split.TEST, question.calibration)

        return statistics(self._sums(question, total, self._noise.tally))

    def _own_summary(self) -> Floats:
        return self._releases.once(
            "summary", "", lambda: Release.vector(self.trainer.summary_total(self._summary), self._noise.summary)
        )

    def _sums(self, question: Question, total: Callable[[], Floats], deviation: float) -> Floats:
        return self._releases.once(question.topic.action, _asked(question), lambda: Release.vector(total(), deviation))

    def _figures(self, question: Question) -> Figures:
        spent = self._noise.spent(question.round - self._plan.recipe.exact_head)
        return Figures(patients=self.rows, loss=None, metric=None, epsilon=spent)

    def _keep_own_results(self, question: Question, weights: Weights) -> None:
        """Exact, since they stay at the site."""
        tally = self.trainer.own_test(weights, question.calibration)
        OwnResults(federated=evaluate(self._task, tally) if tally.patients else None, siloed=None).save(self._folder)


def _asked(question: Question) -> str:
    """Without the plan's hash, which changes when its roster grows."""
    return question.model_dump_json(exclude={"plan"})
