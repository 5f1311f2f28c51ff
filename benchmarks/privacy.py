"""What differential privacy costs in accuracy, over four sites: `./run bench privacy [--work FOLDER]`."""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import mean

from benchmarks._data import data_folder
from federation.comparing.comparison import Trained
from federation.comparing.dealing import count_patients, deal
from federation.simulation import Simulation
from inference.cache import Cache
from inference.datasets.importing import import_path
from inference.evaluation.figures import Evaluation, evaluate
from inference.examples import Example, Split
from inference.models.cards import read_model
from inference.privacy.terms import Privacy
from inference.starters.samples import TUMOR_TYPES
from inference.tasks import TASKS, Task

SITES = 4
EPSILONS = (8, 3)
SHOWN = ("accuracy", "auroc", "inconclusive", "mae")


def run(task: Task, examples: list[Example], rounds: int, privacy: Privacy | None) -> dict[str, float]:
    """Scored outside the run, without noise. Beside those figures, what the model's card reports."""
    sites = list(deal(task, examples, "iid", SITES).values())
    with tempfile.TemporaryDirectory() as folder:
        file, reports = Simulation(task.name, sites, rounds, Path(folder), privacy=privacy).run()
        model = Trained(*read_model(file), reports)
    reported = {f"card's {name}": value for name, value in figures_of(model.card.evaluation).items()}
    return figures_of(evaluate(task, model.test(examples))) | (reported if privacy else {})


def figures_of(evaluation: Evaluation | None) -> dict[str, float]:
    return {name: figure.value for name in SHOWN if (figure := getattr(evaluation, name, None))}


def measure(title: str, runs: list[dict[str, float]]) -> dict[str, float]:
    values = {name: [one[name] for one in runs if name in one] for name in runs[0]}
    shown = (f"{name} {mean(own):.3f} ({min(own):.3f} to {max(own):.3f})" for name, own in values.items())
    print(f"{title}: {', '.join(shown)}", flush=True)
    return {name: round(mean(own), 4) for name, own in values.items()}


def compare(datasets: list[tuple[Task, list[Example]]], draws: int) -> dict[str, dict[str, float]]:
    """A private run has one round by default, so one round without privacy shows what the noise alone costs."""
    for task, examples in datasets:
        print(f"{task.name}: " + ", ".join(f"{count_patients(examples, one)} {one} patients" for one in Split))
    settings = [(*one, 1, Privacy(epsilon=epsilon)) for epsilon in EPSILONS for one in datasets]
    exact = [(*one, 1, None) for one in datasets]
    exact += [(task, examples, task.recipe.rounds, None) for task, examples in datasets if task.recipe.rounds > 1]
    figures = {}
    for task, examples, rounds, privacy in [*settings, *exact]:
        title = f"{task.name}, " + (f"epsilon {privacy.epsilon:g}" if privacy else f"no privacy, rounds {rounds}")
        figures[title] = measure(title, [run(task, examples, rounds, privacy) for _ in range(draws if privacy else 1)])
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, metavar="FOLDER", help="keeps prepared images and features between runs")
    parser.add_argument("--draws", type=int, default=2, help="runs at each ε, since the noise has no seed")
    options = parser.parse_args()
    data = data_folder(parser, "tumor-types and tables")
    age, tumor = TASKS["brain-age"], TASKS["tumor-type"]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        table = import_path(data / "tables/fcon1000.csv", age, Cache(scratch / "cache"), scratch / "rows", b"0")
        images = TUMOR_TYPES.examples(data, tumor, options.work or scratch)
        figures = compare([(tumor, images), (age, table.examples)], options.draws)
    print(json.dumps({**figures, "ratios": {}}))


if __name__ == "__main__":
    main()
