"""The coordinator's Flower app: solve the head, fine-tune by FedAvg, keep the best round. Needs no torch."""

import time
from pathlib import Path

import numpy as np
from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from federation.buffers import digest
from federation.checkpoints import Checkpoint, Trained
from federation.plans import MINIMUM_PATIENTS, Plan
from federation.questions import Question, Topic
from federation.reports import Observer, RoundKind, RoundReport, SiteFigures
from federation.roll_call import Incomplete, Patience, RollCall
from federation.secure_sum.coordinator import Total, secure_sum
from inference.models.cards import Card, save_model
from inference.models.layout import Layout, Weights
from inference.tasks import TASKS
from inference.training.head import HeadSums, allowed_dimensions, solve_head
from inference.training.metrics import METRIC_NAME, Tally

MODEL_FILE = "model.safetensors"

_NOTHING_TO_TRAIN = "The sites that answered have too few training studies."


def server_app(plan: Plan, observer: Observer, folder: Path, patience: Patience) -> ServerApp:
    """Leaves `MODEL_FILE` in the folder. Run again on the same folder, it goes on from where it stopped."""
    app = ServerApp()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        _Run(RollCall(grid, plan, observer, patience), observer, folder).finish()

    return app


class _Run:
    def __init__(self, sites: RollCall, observer: Observer, folder: Path) -> None:
        self._sites, self._observer, self._folder = sites, observer, folder
        self._plan, self._task = sites.plan, TASKS[sites.plan.task]
        self._path = folder / "checkpoint.safetensors"
        self._state = Checkpoint.open(self._path, self._plan)

    def finish(self) -> None:
        self._announce()
        for number in range(self._state.finished + 1, self._plan.rounds + 1):
            self._round(number)
            self._announce()
        self._save_model()

    def _round(self, number: int) -> None:
        state, started = self._state, time.monotonic()
        kind = RoundKind.HEAD if number == 1 else RoundKind.FINE_TUNE
        self._observer.round_started(number, kind)
        self._sites.begin_round()
        if state.latest is None:
            self._sites.wait_for_latecomers(self._plan.trainers)
            state.latest, state.latest_weights = self._sites.insist(self._plan.trainers, self._solve_head)
        elif state.latest.round < number:
            previous = state.latest
            state.latest, state.latest_weights = self._sites.insist(
                self._plan.trainers, lambda nodes: self._average(nodes, previous)
            )
        state.save(self._path)

        total, tally = self._validate(state.latest)
        state.finished = number
        state.unannounced = RoundReport(
            number=number,
            kind=kind,
            asked=tuple(sorted(self._sites.asked.union(state.latest.cohort))),
            answered=state.latest.cohort,
            loss=tally.loss,
            metric=tally.metric,
            metric_name=METRIC_NAME,
            sites=tuple(SiteFigures(node, **figures.model_dump()) for node, figures in total.figures.items()),
            seconds=time.monotonic() - started,
        )
        state.save(self._path)

    def _announce(self) -> None:
        """A report is saved before it is given, so a crash may repeat it but cannot lose it."""
        if self._state.unannounced:
            self._observer.round_finished(self._state.unannounced)
            self._state.unannounced = None
            self._state.save(self._path)

    def _solve_head(self, nodes: set[int]) -> tuple[Trained, Weights]:
        plan, task, state = self._plan, self._task, self._state
        if state.head_cohort and nodes.issuperset(state.head_cohort):
            nodes = set(state.head_cohort)
        count = secure_sum(self._sites, nodes, Question(plan=plan.hash, topic=Topic.COUNT, round=1))
        dimensions = allowed_dimensions(round(count.vector[0]), plan.recipe.features)
        if dimensions < 1:
            raise Incomplete(_NOTHING_TO_TRAIN)

        def remember(cohort: tuple[int, ...]) -> None:
            state.head_cohort = cohort
            state.save(self._path)

        question = Question(plan=plan.hash, topic=Topic.HEAD, round=1, dimensions=dimensions)
        total = secure_sum(self._sites, count.cohort, question, before_unmasking=remember)
        sums = HeadSums.from_vector(total.vector, dimensions, len(task.labels))
        state.volumes = round(sums.volumes)
        head = solve_head(sums, plan.recipe.features, multi_label=task.multi_label)
        trained = Trained(round=1, cohort=total.cohort, sites=frozenset(total.cohort), patients=sums.patients)
        return trained, Layout(task, plan.recipe).with_head(*head)

    def _average(self, nodes: set[int], previous: Trained) -> tuple[Trained, Weights]:
        weights = self._state.latest_weights
        total = self._sum(nodes, Topic.UPDATE, previous.round + 1, weights)
        patients = round(total.weight)
        if patients < 1:
            raise Incomplete(_NOTHING_TO_TRAIN)
        trained = Trained(
            round=previous.round + 1,
            cohort=total.cohort,
            sites=previous.sites.union(total.cohort),
            patients=max(previous.patients, patients),
        )
        return trained, np.add(total.mean, weights, out=total.mean)

    def _validate(self, latest: Trained) -> tuple[Total, Tally]:
        """The best model so far is scored again beside the new one, since other sites may be answering now."""
        state = self._state
        models = np.concatenate([state.latest_weights, state.best_weights if state.best else state.latest_weights])
        total = self._sites.insist(
            self._plan.trainers, lambda nodes: self._sum(nodes, Topic.VALIDATE, latest.round, models)
        )
        best_loss_sum, tally = total.vector[0], Tally.from_vector(total.vector[1:])
        latest.validators, latest.metric = total.cohort, tally.metric
        if state.best is None or (tally.loss_sum < best_loss_sum and not _ranks_worse(latest, state.best)):
            state.best, state.best_weights = latest, state.latest_weights
        return total, tally

    def _sum(self, nodes: set[int], topic: Topic, number: int, weights: Weights) -> Total:
        question = Question(plan=self._plan.hash, topic=topic, round=number, weights=digest(weights))
        return secure_sum(self._sites, nodes, question, weights)

    def _save_model(self) -> None:
        best = self._state.best
        if best is None:
            raise RuntimeError(f"The checkpoint in {self._folder} holds no model. Plan a new run.")
        card = Card(
            task=self._plan.task,
            recipe=self._plan.recipe,
            preprocessing=self._plan.preprocessing,
            patients=best.patients,
            sites=len(best.sites),
            rounds=self._plan.rounds,
            kept_round=best.round,
            metric_name=METRIC_NAME,
            metric=best.metric,
            knows_volumes=self._state.volumes >= MINIMUM_PATIENTS,
        )
        save_model(self._folder / MODEL_FILE, card, self._state.best_weights)


def _ranks_worse(latest: Trained, best: Trained) -> bool:
    """Metrics can be compared only if they come from the same patients."""
    if latest.validators != best.validators or latest.metric is None or best.metric is None:
        return False
    return latest.metric < best.metric - 1e-6  # sums are rounded to fixed point
