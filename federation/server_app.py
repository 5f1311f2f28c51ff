"""The coordinator's Flower app: a run's rounds over masked sums, and then the test of its model. Needs no torch."""

from collections.abc import Callable, Collection
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from federation.checkpoints import BASE_FILE
from federation.plans import Panel, Plan
from federation.private.rounds import PrivateRounds
from federation.questions import Question, Topic
from federation.reports import Observer, RoundKind, RoundReport
from federation.roll_call import Patience, Result, RollCall
from federation.rounds import Base, Rounds
from federation.secure_sum.coordinator import Total, secure_sum
from inference.errors import Refused
from inference.models.cards import read_card, save_model
from inference.models.layout import Weights
from inference.training.head import allowed_dimensions

MODEL_FILE = "model.safetensors"


def server_app(plan: Plan, observer: Observer, folder: Path, patience: Patience) -> ServerApp:
    """Leaves `MODEL_FILE` in the folder. Run again on the same folder, it goes on from where it stopped."""
    app = ServerApp()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        roll_call = RollCall(grid, plan, observer, patience)
        sites = _MaskedSites(roll_call, observer)
        base = _base(plan, folder) if plan.base else None
        rounds = (
            PrivateRounds(plan, plan.privacy, sites, folder, base)
            if plan.privacy
            else Rounds(plan, sites, folder, base)
        )
        card, weights = rounds.train()
        if not (folder / MODEL_FILE).exists():
            roll_call.wait_for_latecomers(Panel(keys=plan.keys))
            total = rounds.ask(Topic.TEST, card.kept_round, weights, calibration=card.calibration)
            save_model(folder / MODEL_FILE, rounds.tested(card, total), weights)

    return app


def _base(plan: Plan, folder: Path) -> Base:
    card = read_card(folder / BASE_FILE)
    if (card.version, card.task) != (plan.base, plan.task) or not plan.recipe.builds_like(card.recipe):
        raise Refused(f"Model {plan.base} is gone, or does not fit the recipe. Plan a run that starts over.")
    return Base(card, folder / BASE_FILE)


class _MaskedSites:
    """A `federation.rounds.Sites` over a Flower grid."""

    def __init__(self, roll_call: RollCall, observer: Observer) -> None:
        self._roll_call, self._observer = roll_call, observer

    def begin_round(self, number: int, kind: RoundKind) -> None:
        self._observer.round_started(number, kind)
        self._roll_call.begin_round()
        if number == 1:
            self._roll_call.wait_for_latecomers(self._roll_call.plan.trainers)

    def end_round(self, report: RoundReport) -> None:
        self._observer.round_finished(report)

    def asked(self) -> set[int]:
        return self._roll_call.asked

    def insist(self, panel: Panel, attempt: Callable[[set[int]], Result]) -> Result:
        return self._roll_call.insist(panel, attempt)

    def add(
        self, nodes: Collection[int], question: Question, weights: Weights, unmasking: Callable[[tuple[int, ...]], None]
    ) -> Total:
        return secure_sum(self._roll_call, nodes, question, weights, unmasking)

    def dimensions(self, rows: int) -> int:
        return allowed_dimensions(rows, self._roll_call.plan.recipe.features)
