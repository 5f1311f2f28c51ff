"""A site's Flower app. Each function answers with plain numbers, which the secure sum's mod masks."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from flwr.app import Context, Message
from flwr.clientapp import ClientApp
from flwr.clientapp.typing import ClientAppCallable

from federation.answers import Answers, statistics
from federation.keys import SigningKey
from federation.own_results import OwnResults
from federation.plans import MINIMUM_PATIENTS, Plan
from federation.private.answers import PrivateAnswers
from federation.questions import Question, Topic
from federation.refusals import Refusal, RefusalError, require
from federation.secure_sum.contributions import Contribution, contribution, weights_of
from federation.secure_sum.site import SecureSumMod
from federation.siloed import train_alone
from federation.wire import as_error, body_of
from inference import prepared
from inference.evaluation.figures import evaluate
from inference.evaluation.tally import Tally
from inference.examples import Example, Split
from inference.models.layout import Weights
from inference.tasks import TASKS
from inference.training.local import Progress

logger = logging.getLogger(__name__)


def client_app(plan: Plan, key: SigningKey, examples: Sequence[Example], progress: Progress, folder: Path) -> ClientApp:
    """The folder is for what the site keeps of this run."""
    if plan.node_of(key.public) not in plan.trainers.keys:
        examples = [replace(example, split=Split.TEST) for example in examples]
    answers = _answers(plan, examples, progress, folder)

    def guard(message: Message, context: Context, call_next: ClientAppCallable) -> Message:
        """Flower's own runtime would send an exception's text to the coordinator, so none may pass."""
        try:
            require(plan.preprocessing == prepared.VERSION, Refusal.OTHER_PREPROCESSING)
            require(answers.trainer.patients >= MINIMUM_PATIENTS, Refusal.TOO_FEW_PATIENTS)
            return call_next(message, context)
        except RefusalError as error:
            logger.warning("Refused a request of run %s: %s", plan.run, error)
            return Message(as_error(error.refusal), reply_to=message)
        except Exception:
            logger.exception("Could not answer a request of run %s", plan.run)
            return Message(as_error(Refusal.LOCAL_FAILURE), reply_to=message)

    def handler(answer: Callable[[Question, Weights], Contribution]) -> ClientAppCallable:
        def handle(message: Message, context: Context) -> Message:
            question, weights = body_of(message.content, Question), weights_of(message)
            require(len(weights) == question.weights_size(plan) and np.isfinite(weights).all(), Refusal.MALFORMED)
            own = answer(question, weights)
            return contribution(message, own.statistics, own.update, own.weight, own.figures)

        return handle

    app = ClientApp(mods=[guard, SecureSumMod(plan, key, answers.rows)])
    for topic in Topic:
        if answer := getattr(answers, topic.action, None):
            getattr(app, topic.category)(topic.action)(handler(answer))
    return app


class _ExactAnswers(Answers):
    """With the test, which trains the siloed model on the other answers."""

    def __init__(self, plan: Plan, examples: Sequence[Example], progress: Progress, folder: Path) -> None:
        super().__init__(plan, examples, progress, folder)
        self._examples, self._progress = examples, progress

    def test(self, question: Question, weights: Weights) -> Contribution:
        plan, task, trainer = self._plan, TASKS[self._plan.task], self.trainer
        federated = trainer.tally(weights, Split.TEST, question.calibration)
        nothing = Tally.from_vector(task, np.zeros(Tally.size(task)))
        wanted = plan.siloed and len(plan.trainers.keys) > 1 and federated.patients and trainer.census.studies > 1
        siloed = (wanted and self._siloed()) or nothing
        shown = [evaluate(task, tally) if tally.patients else None for tally in (federated, siloed)]
        OwnResults(federated=shown[0], siloed=shown[1]).save(self._folder)
        # Sites that only evaluate count towards this sum's threshold, and their zeros would hide nothing.
        sent = siloed if plan.trainers.keys == plan.keys else nothing
        return statistics(np.concatenate([federated.vector(), sent.vector()]), self.figures(federated))

    def _siloed(self) -> Tally | None:
        try:
            card, own = train_alone(self._plan, self._examples, self._siloed_progress, self._folder / "siloed")
            return self.trainer.tally(own, Split.TEST, card.calibration)
        except FloatingPointError:  # it would fail the same way again, and hold up the federation's model
            logger.exception("The siloed model of run %s diverged", self._plan.run)
            return None

    def _siloed_progress(self, stage: str, done: int, total: int) -> None:
        self._progress("Training the siloed model", done, total)


def _answers(
    plan: Plan, examples: Sequence[Example], progress: Progress, folder: Path
) -> _ExactAnswers | PrivateAnswers:
    if plan.privacy:
        return PrivateAnswers(plan, plan.privacy, examples, progress, folder)
    return _ExactAnswers(plan, examples, progress, folder)
