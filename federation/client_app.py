"""A site's Flower app. Each function answers with a plain vector, which the secure sum's mod masks."""

import logging
from collections.abc import Sequence

import numpy as np
from flwr.app import Context, Message
from flwr.clientapp import ClientApp
from flwr.clientapp.typing import ClientAppCallable

from federation.keys import SigningKey
from federation.plans import MINIMUM_PATIENTS, Plan
from federation.questions import Figures, Question
from federation.refusals import Refusal, RefusalError, require
from federation.secure_sum.contributions import contribution, weights_of
from federation.secure_sum.site import SecureSumMod
from federation.wire import as_error, body_of
from inference import prepared
from inference.examples import Example
from inference.models.layout import Layout, Weights
from inference.tasks import TASKS
from inference.training.local import LocalTrainer, Progress
from inference.training.metrics import Tally

logger = logging.getLogger(__name__)

# The fewest validation patients for which a site gives a figure of its own. One patient's loss is that patient's score.
_FEWEST_FOR_LOSS = 2
_FEWEST_FOR_METRIC = 5


def client_app(plan: Plan, key: SigningKey, examples: Sequence[Example], progress: Progress) -> ClientApp:
    task = TASKS[plan.task]
    trainer = LocalTrainer(task, plan.recipe, examples, progress)
    size = Layout(task, plan.recipe).size

    def guard(message: Message, context: Context, call_next: ClientAppCallable) -> Message:
        """Flower's own runtime would send an exception's text to the coordinator, so none may pass."""
        try:
            require(plan.preprocessing == prepared.VERSION, Refusal.OTHER_PREPROCESSING)
            require(trainer.patients >= MINIMUM_PATIENTS, Refusal.TOO_FEW_PATIENTS)
            return call_next(message, context)
        except RefusalError as error:
            logger.warning("Refused a request of run %s: %s", plan.run, error)
            return Message(as_error(error.refusal), reply_to=message)
        except Exception:
            logger.exception("Could not answer a request of run %s", plan.run)
            return Message(as_error(Refusal.LOCAL_FAILURE), reply_to=message)

    app = ClientApp(mods=[guard, SecureSumMod(plan, key, trainer.training_studies)])

    def models(message: Message, count: int) -> Weights:
        weights = weights_of(message)
        require(len(weights) == count * size and np.isfinite(weights).all(), Refusal.MALFORMED)
        return weights.reshape(count, size)

    @app.query("count")
    def count(message: Message, context: Context) -> Message:
        return contribution(message, [trainer.training_studies])

    @app.train("head")
    def head(message: Message, context: Context) -> Message:
        return contribution(message, trainer.head_sums(body_of(message.content, Question).dimensions).vector())

    @app.train("update")
    def update(message: Message, context: Context) -> Message:
        (weights,) = models(message, 1)
        change = trainer.fine_tune(weights, seed=body_of(message.content, Question).round) - weights
        return contribution(message, [], change, trainer.training_patients)

    @app.evaluate("validate")
    def validate(message: Message, context: Context) -> Message:
        latest, best = models(message, 2)
        best_loss_sum, tally = trainer.validate(best).loss_sum, trainer.validate(latest)
        return contribution(message, np.r_[best_loss_sum, tally.vector()], figures=_figures(trainer.patients, tally))

    return app


def _figures(patients: int, tally: Tally) -> Figures:
    return Figures(
        patients=patients,
        loss=tally.loss if round(tally.patients) >= _FEWEST_FOR_LOSS else None,
        metric=tally.metric if round(tally.patients) >= _FEWEST_FOR_METRIC else None,
    )
