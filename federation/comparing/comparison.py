"""Siloed, federated and pooled models, each trained by a simulated run and scored on every site's test patients."""

import operator
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

from federation.comparing.dealing import count_patients, studies_of
from federation.reports import RoundReport
from federation.simulation import Simulation
from inference.evaluation.figures import Evaluation, evaluate
from inference.evaluation.tally import Tally
from inference.examples import Example, Split
from inference.models.cards import Card, read_model
from inference.models.layout import Weights
from inference.models.model import Model
from inference.models.recipes import Recipe
from inference.tasks import TASKS, Task

Progress = Callable[[str], None]


@dataclass(frozen=True, eq=False)
class Trained:
    card: Card
    weights: Weights
    rounds: list[RoundReport]

    def test(self, examples: Sequence[Example]) -> Tally:
        """On the test patients among the examples."""
        tested = [one for one in examples if one.split is Split.TEST]
        outputs = Model(self.card, self.weights).score_examples(tested)
        return Tally.of(TASKS[self.card.task], tested, outputs, self.card.calibration)


@dataclass(frozen=True)
class Setup:
    """How every model of a comparison is trained, always from scratch."""

    task: Task
    recipe: Recipe
    rounds: int

    def train(self, datasets: Sequence[list[Example]]) -> Trained:
        """One site for each dataset, so that a single dataset gives a siloed or a pooled model."""
        with tempfile.TemporaryDirectory(prefix="wardround-") as folder:
            file, reports = Simulation(self.task.name, datasets, self.rounds, Path(folder), self.recipe).run()
            return Trained(*read_model(file), reports)


@dataclass(frozen=True)
class Scored:
    trained: Trained
    overall: Evaluation  # on all sites' test patients
    by_site: dict[str, Evaluation]


@dataclass(frozen=True)
class Comparison:
    siloed: dict[str, Scored]  # by the site that trained it
    federated: Scored
    pooled: Scored

    def siloed_mean(self, figure: str) -> float | None:
        """Of one of an evaluation's figures, over the siloed models."""
        values = [found.value for one in self.siloed.values() if (found := getattr(one.overall, figure))]
        return sum(values) / len(values) if values else None


def compare(setup: Setup, sites: Mapping[str, list[Example]], progress: Progress = lambda _: None) -> Comparison:
    """A site without training patients only tests."""
    task = setup.task
    training = {name: own for name, own in sites.items() if count_patients(own, Split.TRAIN)}

    def scored(what: str, datasets: list[list[Example]]) -> Scored:
        progress(f"Training {what}")
        trained = setup.train(datasets)
        tallies = {name: trained.test(own) for name, own in sites.items()}
        overall = evaluate(task, reduce(operator.add, tallies.values()))
        return Scored(trained, overall, {name: evaluate(task, one) for name, one in tallies.items()})

    return Comparison(
        federated=scored("the federated model", list(training.values())),
        pooled=scored("the pooled model", [studies_of(training.values())]),
        siloed={name: scored(f"the siloed model of {name}", [own]) for name, own in training.items()},
    )
