"""The course of a run: summarize, solve the head, fine-tune, and keep the best round. Needs no torch.

The coordinator follows it with masked sums, and each site follows it alone to make its siloed model.
"""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from federation import strategies
from federation.buffers import digest
from federation.checkpoints import Checkpoint, Trained
from federation.plans import MINIMUM_PATIENTS, Panel, Plan
from federation.questions import Question, Topic
from federation.reports import RoundKind, RoundReport, SiteFigures
from federation.roll_call import Incomplete, Result
from federation.secure_sum.coordinator import Total
from inference.evaluation.calibration import Calibration
from inference.evaluation.census import Census
from inference.evaluation.figures import evaluate
from inference.evaluation.fitting import fit_calibration
from inference.evaluation.tally import Tally, is_better, metric_name
from inference.evaluation.vectors import Floats
from inference.models.cards import Card, read_model
from inference.models.layout import Layout, Weights
from inference.models.recipes import Strategy
from inference.tasks import TASKS
from inference.training.head import HeadSums, solve_head, solve_step
from inference.training.summary import Summary, label_shares

NO_WEIGHTS = np.zeros(0, np.float32)

_NOTHING_TO_TRAIN = "The sites that answered have too few training studies."


@dataclass(frozen=True)
class Base:
    """The model that a run builds on."""

    card: Card
    file: Path


class Sites(Protocol):
    """Whoever answers a run's questions."""

    def begin_round(self, number: int, kind: RoundKind) -> None: ...

    def end_round(self, report: RoundReport) -> None: ...

    def asked(self) -> set[int]:
        """In this round."""

    def insist(self, panel: Panel, attempt: Callable[[set[int]], Result]) -> Result:
        """Call `attempt` with enough sites, until it raises no `Incomplete`."""

    def add(
        self, nodes: Collection[int], question: Question, weights: Weights, unmasking: Callable[[tuple[int, ...]], None]
    ) -> Total: ...

    def dimensions(self, rows: int) -> int:
        """How many the head's rows may have."""


class Rounds:
    """Made again on the same folder, it goes on from where it stopped."""

    def __init__(self, plan: Plan, sites: Sites, folder: Path, base: Base | None = None) -> None:
        self._plan, self._recipe, self._task, self._sites = plan, plan.recipe, TASKS[plan.task], sites
        self._layout, self._base = Layout(self._task, plan.recipe), base
        self._state = Checkpoint.open(folder, plan)

    def train(self) -> tuple[Card, Weights]:
        """The best round's model, calibrated and not yet tested."""
        state, patience = self._state, self._recipe.patience
        self._announce()
        while state.finished < self._plan.rounds:
            if patience and state.best and state.finished - state.best.round >= patience:
                break
            self._round(state.finished + 1)
            self._announce()
        return self._model()

    def ask(self, topic: Topic, number: int, weights: Weights, **details: Any) -> Total:
        question = self._question(topic, number, weights, **details)
        return self._sites.insist(question.panel(self._plan), lambda nodes: self._add(nodes, question, weights))

    def tested(self, card: Card, total: Total) -> Card:
        """With the figures of the sites' test."""
        tallies = (Tally.from_vector(self._task, half) for half in np.split(total.vector, 2))
        federated, siloed = (evaluate(self._task, tally) if tally.patients else None for tally in tallies)
        return card.model_copy(update={"evaluation": federated, "siloed": siloed})

    def _round(self, number: int) -> None:
        state, started = self._state, time.monotonic()
        kind = RoundKind.HEAD if number == 1 and self._recipe.exact_head else RoundKind.FINE_TUNE
        self._sites.begin_round(number, kind)
        latest = state.latest or self._begin()
        if latest.round == 0 and self._base and latest.figures is None:
            state.start = self._validate(latest)
            state.save()
        if latest.round < number:
            latest = self._solve_head(latest) if kind is RoundKind.HEAD else self._fine_tune(latest)
        latest = self._validate(latest)
        if state.best is None or not self._is_worse(latest, state.best):
            state.best = latest
        state.finished = number
        state.unannounced = RoundReport(
            number=number,
            kind=kind,
            asked=tuple(sorted(self._sites.asked().union(latest.cohort))),
            answered=latest.cohort,
            loss=latest.loss,
            metric=latest.metric,
            metric_name=metric_name(self._task),
            sites=tuple(SiteFigures(node, **own.model_dump()) for node, own in (latest.figures or {}).items()),
            seconds=time.monotonic() - started,
        )
        state.save()

    def _announce(self) -> None:
        """A report is saved before it is given, so a crash may repeat it but cannot lose it."""
        if self._state.unannounced:
            self._sites.end_round(self._state.unannounced)
            self._state.unannounced = None
            self._state.save()

    def _begin(self) -> Trained:
        weights = read_model(self._base.file)[1] if self._base else self._layout.untrained()
        self._state.census, start = self._summarize(weights), Trained(round=0, cohort=(), sites=frozenset())
        self._layout.begin_run(weights, label_shares(self._task, self._state.census))
        self._state.advance(start, weights, strategies.first_state(self._recipe, self._layout))
        return start

    def _summarize(self, weights: Weights) -> Census:
        """Also standardizes a new model's weights."""

        def attempt(nodes: set[int]) -> Summary:
            question = self._question(Topic.SUMMARY, 1, NO_WEIGHTS)
            summary = Summary.from_vector(self._task, self._add(nodes, question, NO_WEIGHTS).vector)
            if summary.census.studies < 2:
                raise Incomplete(_NOTHING_TO_TRAIN)
            return summary

        summary = self._sites.insist(self._plan.trainers, attempt)
        if not self._base:
            summary.standardize(self._layout, weights)
        return summary.census

    def _solve_head(self, start: Trained) -> Trained:
        weights = self._state.weights(start)
        cohort, weight, bias = self._head_step(weights)
        weights = weights.copy()  # a site in this process may still hold them
        tensors = self._layout.named(weights)
        tensors["head.weight"] += weight
        tensors["head.bias"] += bias
        solved = Trained(round=1, cohort=cohort, sites=frozenset(cohort))
        self._state.advance(solved, weights, self._state.strategy(start))
        return solved

    def _head_step(self, weights: Weights) -> tuple[tuple[int, ...], Floats, Floats]:
        """The sites that answered, and what to add to the head's weight and bias."""
        task, features = self._task, self._recipe.features

        def attempt(nodes: set[int]) -> tuple[tuple[int, ...], Census, HeadSums]:
            count = self._add(
                self._as_before(Topic.HEAD, nodes), self._question(Topic.COUNT, 1, NO_WEIGHTS), NO_WEIGHTS
            )
            dimensions = self._sites.dimensions(round(count.vector[0]))
            if dimensions < 1:
                raise Incomplete(_NOTHING_TO_TRAIN)
            total = self._add(count.cohort, self._question(Topic.HEAD, 1, weights, dimensions=dimensions), weights)
            census, sums = np.split(total.vector, [Census.size(task)])
            return (
                total.cohort,
                Census.from_vector(task, census),
                HeadSums.from_vector(sums, dimensions, len(task.labels)),
            )

        cohort, self._state.census, sums = self._sites.insist(self._plan.trainers, attempt)
        if self._plan.head_from_errors:
            return cohort, *solve_step(sums, features, task)
        return cohort, *solve_head(sums, features, multi_label=task.multi_label)

    def _fine_tune(self, previous: Trained) -> Trained:
        number, weights, state = previous.round + 1, self._state.weights(previous), self._state.strategy(previous)
        sent = np.concatenate([weights, state]) if self._recipe.strategy is Strategy.SCAFFOLD else weights
        question = self._question(Topic.UPDATE, number, sent)

        def attempt(nodes: set[int]) -> Total:
            total = self._add(nodes, question, sent)
            if total.weight < 0.5:
                raise Incomplete(_NOTHING_TO_TRAIN)
            return total

        total = self._sites.insist(self._plan.trainers, attempt)
        step = self._plan.stretch(number).index + 1
        weights = strategies.advance(self._recipe, self._layout, step, weights, total.mean, state)
        tuned = Trained(round=number, cohort=total.cohort, sites=previous.sites.union(total.cohort))
        self._state.advance(tuned, weights, state)
        return tuned

    def _validate(self, model: Trained) -> Trained:
        total = self.ask(Topic.VALIDATE, model.round, self._state.weights(model))
        tally = self._tally(total.vector)
        model.figures, model.loss, model.metric = total.figures, tally.loss, tally.metric
        model.calibration = fit_calibration(self._task, tally, self._census())
        return model

    def _tally(self, vector: Floats) -> Tally:
        return Tally.from_vector(self._task, vector)

    def _is_worse(self, latest: Trained, best: Trained) -> bool:
        """Figures can be compared only if they come from the same patients. With nothing to tell by, the later wins."""
        ours, theirs = latest.figures or {}, best.figures or {}
        if ours.keys() != theirs.keys():
            both = [(ours[node], theirs[node]) for node in ours.keys() & theirs.keys()]
            return sum(one.patients * ((one.loss or 0) - (other.loss or 0)) for one, other in both) > 0
        if latest.metric is None or best.metric is None or abs(latest.metric - best.metric) < 1e-6:
            return (latest.loss or 0) > (best.loss or 0)
        return is_better(self._task, best.metric, latest.metric)

    def _question(self, topic: Topic, number: int, weights: Weights, **details: Any) -> Question:
        return Question(plan=self._plan.hash, topic=topic, round=number, weights=digest(weights), **details)

    def _add(self, nodes: Collection[int], question: Question, weights: Weights) -> Total:
        def remember(cohort: tuple[int, ...]) -> None:
            if question.fixed:
                self._state.cohorts[question.topic] = cohort
                self._state.save()

        return self._sites.add(self._as_before(question.topic, nodes), question, weights, remember)

    def _as_before(self, topic: Topic, nodes: Collection[int]) -> set[int]:
        """The sites that were asked to unmask this fixed sum before a crash, if they are all here."""
        earlier = set(self._state.cohorts.get(topic, ()))
        return earlier if earlier and earlier <= set(nodes) else set(nodes)

    def _census(self) -> Census:
        """Of all that the model has learned from. The same patients may be in both runs, so none is counted twice."""
        census = self._state.census or Census.of(self._task, [])
        if not self._base:
            return census
        return Census.from_vector(self._task, np.maximum(census.vector(), self._base.card.census.vector()))

    def _model(self) -> tuple[Card, Weights]:
        state, plan = self._state, self._plan
        if state.best is None:
            raise RuntimeError(f"The checkpoint in {state.folder} holds no model. Plan a new run.")
        base, census = self._base.card if self._base else None, self._census()
        comparable = state.start and (state.start.figures or {}).keys() == (state.best.figures or {}).keys()
        card = Card(
            task=plan.task,
            recipe=plan.recipe,
            preprocessing=plan.preprocessing,
            census=census,
            calibration=state.best.calibration or Calibration.identity(self._task),
            sites=len(state.best.sites),
            rounds=state.finished,
            kept_round=state.best.round,
            metric=state.best.metric,
            base=plan.base,
            base_metric=state.start.metric if state.start and comparable else None,
            privacy=plan.privacy,
            trial=plan.trial,
            sources=base.sources if base else (),
            knows_volumes=census.volumes >= MINIMUM_PATIENTS,
        )
        return card, state.weights(state.best)
