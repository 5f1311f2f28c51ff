"""A run again in one process, with plain sums over the sites that each sum had: no mask, no transport, no crash."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from federation.answers import Answers
from federation.grid import MailboxGrid
from federation.plans import Panel, Plan
from federation.questions import Question, Topic
from federation.reports import RoundKind, RoundReport
from federation.roll_call import Result
from federation.rounds import Rounds
from federation.secure_sum.coordinator import Total
from federation.simulation import LocalMailbox
from inference.examples import Split, load_manifest
from inference.models.cards import read_model
from inference.models.layout import Weights
from inference.training.head import allowed_dimensions


@dataclass
class Witnessed:
    """What the relays saw of a run."""

    cohorts: dict[tuple[Topic, int], frozenset[int]] = field(default_factory=dict)  # of the last try at each sum
    rounds: list[int] = field(default_factory=list)  # that the sums were for, in order
    # The rounds and nodes for which SCAFFOLD had no control variate from the round before, as the site was away.
    without_control: set[tuple[int, int]] = field(default_factory=set)


def largest_error(
    plan: Plan, rounds: list[Any], model: Path, manifests: Mapping[int, Path], seen: Witnessed, folder: Path
) -> float:
    """Between the run and its replay: over each round's loss, the model's values and its test, each relative."""
    cohorts = dict(seen.cohorts)
    for one in rounds:  # the run's own record holds where it has one
        trained = Topic.HEAD if one["kind"] == RoundKind.HEAD else Topic.UPDATE
        cohorts[trained, one["number"]] = frozenset(site["id"] + 1 for site in one["sites"] if site["answered"])
        cohorts[Topic.VALIDATE, one["number"]] = frozenset(site["id"] + 1 for site in one["sites"] if site["patients"])
    MailboxGrid(LocalMailbox({}))  # gives this process the identity that Flower's FedAdam needs
    sites = _Replay(plan, manifests, replace(seen, cohorts=cohorts), folder)
    expected_card, expected = Rounds(plan, sites, folder).train()
    card, weights = read_model(model)
    tested = [sites.answers[node].trainer.tally(expected, Split.TEST) for node in cohorts[Topic.TEST, card.kept_round]]
    pairs = [
        *((one["loss"], report.loss) for one, report in zip(rounds, sites.reports, strict=True)),
        (card.evaluation and card.evaluation.loss, sum(tested[1:], tested[0]).loss),
        (card.patients, expected_card.patients),
        *zip(weights.tolist(), expected.tolist(), strict=True),
    ]
    got, wanted = np.array(pairs, float).T
    return float((abs(got - wanted) / np.maximum(1, abs(wanted))).max())


class _Replay:
    """A `federation.rounds.Sites`."""

    def __init__(self, plan: Plan, manifests: Mapping[int, Path], seen: Witnessed, folder: Path) -> None:
        self._plan, self._seen, self._folder = plan, seen, folder
        self.answers = {
            node: Answers(plan, load_manifest(manifest), lambda *_: None, folder / str(node))
            for node, manifest in manifests.items()
        }
        self.reports: list[RoundReport] = []

    def begin_round(self, number: int, kind: RoundKind) -> None:
        for node in self.answers:
            if (number, node) in self._seen.without_control:
                control_file(self._folder / str(node), number).unlink(missing_ok=True)

    def end_round(self, report: RoundReport) -> None:
        self.reports.append(report)

    def asked(self) -> set[int]:
        return set()

    def insist(self, panel: Panel, attempt: Callable[[set[int]], Result]) -> Result:
        return attempt(set(panel.keys))

    def add(
        self, nodes: Collection[int], question: Question, weights: Weights, unmasking: Callable[[tuple[int, ...]], None]
    ) -> Total:
        everyones = {node: getattr(own, question.topic.action)(question, weights) for node, own in self.answers.items()}
        cohort = tuple(sorted(self._seen.cohorts[question.topic, question.round]))
        parts = [everyones[node] for node in cohort]
        weight = sum(part.weight for part in parts)
        mean = sum(part.weight * part.update.astype(np.float64) for part in parts) / (weight or 1)
        return Total(
            vector=np.sum([part.statistics for part in parts], axis=0),
            mean=np.asarray(mean, np.float32),
            weight=weight,
            cohort=cohort,
            figures={node: everyones[node].figures for node in cohort if everyones[node].figures},
        )

    def dimensions(self, rows: int) -> int:
        return allowed_dimensions(rows, self._plan.recipe.features)


def control_file(folder: Path, number: int) -> Path:
    """Where a site has the control variate that it uses in this round."""
    return folder / f"control-{number - 1}.f32"
