"""Federated against pooled, siloed and published training on the public sets: `./run bench accuracy [ROW...]`."""

import argparse
import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks._data import data_folder
from benchmarks.compute import operations
from federation.comparing.comparison import Setup, compare
from federation.comparing.dealing import Sites, count_patients, deal, deal_by, eligible, studies_of
from federation.comparing.resampling import folds, shuffle_labels
from inference.cache import Cache
from inference.datasets.importing import import_path
from inference.evaluation.figures import Evaluation
from inference.examples import Example, Split
from inference.models.recipes import Recipe
from inference.starters.samples import BR35H, NIH_CXR, NIH_CXR_SMALL, OASIS, SECRET, TUMOR_TYPES, Sample, examples_of
from inference.tasks import TASKS, Task

SITES = 4
FOLDS, REPEATS = 5, 3
# What two cores allow of a published imaging recipe.
SHORTENED = {"pixels": 64, "rounds": 2, "epochs": 1, "steps": 6}

Load = Callable[[Task, Path, Path], list[Sites]]  # the sites of each fold, from the data and a work folder


@dataclass(frozen=True)
class Row:
    task: str
    load: Load
    figure: str
    target: float | None

    def read(self, evaluation: Evaluation) -> float:
        if self.figure == "normal_auroc":
            (figure,) = (one.auroc for one in evaluation.labels if one.label == TASKS[self.task].normal)
        else:
            figure = getattr(evaluation, self.figure)
        return figure.value if figure else np.nan


def dealt(split: str, *samples: Sample) -> Load:
    return lambda task, data, work: [deal(task, examples_of(samples, data, task, work), split, SITES)]


def by_file(task: Task, data: Path, work: Path) -> list[Sites]:
    """The paper's random 80/20 split, which puts copies of one picture on both sides. The product never does this."""
    looks = BR35H.looks(data, task, work)
    files = [Example(look.prepared, look.entry.file, look.entry.labels, Split.TRAIN) for look in looks]
    return [deal(task, folds(task, files, FOLDS)[0], "iid", SITES)]


def cross_validated(task: Task, data: Path, work: Path) -> list[Sites]:
    examples = OASIS.examples(data, task, work)
    return [
        deal(task, fold, "iid", SITES, seed) for seed in range(REPEATS) for fold in folds(task, examples, FOLDS, seed)
    ]


def by_real_site(task: Task, data: Path, work: Path) -> list[Sites]:
    imported = import_path(data / "tables/fcon1000.csv", task, Cache(work / "cache"), work / task.kind, SECRET)
    return [eligible(deal_by(imported.examples, imported.column("site")))[0]]


ROWS = {
    "tumor-types": Row("tumor-type", dealt("label-skew", TUMOR_TYPES), "accuracy", 0.95),
    "br35h": Row("brain-tumor", dealt("iid", BR35H), "accuracy", 0.95),
    "br35h-by-file": Row("brain-tumor", by_file, "accuracy", 0.985),
    "nih-cxr": Row("chest-xray", dealt("iid", NIH_CXR, NIH_CXR_SMALL), "auroc", 0.76),
    "oasis1": Row("alzheimer", cross_validated, "normal_auroc", 0.78),
    "fcon1000": Row("brain-age", by_real_site, "mae", None),
}


def federated(row: Row, recipe: Recipe, sites: Sites) -> float:
    card = Setup(TASKS[row.task], recipe, recipe.rounds).train(list(sites.values())).card
    return row.read(card.evaluation) if card.evaluation else np.nan


def shuffled(task: Task, sites: Sites) -> Sites:
    """The same patients at the same sites, with the labels of others from any site."""
    examples = iter(shuffle_labels(task, studies_of(sites.values()), seed=0))
    return {name: [next(examples) for _ in own] for name, own in sites.items()}


def default_recipe(row: Row, divisions: list[Sites]) -> dict[str, object]:
    task = TASKS[row.task]
    found = [compare(Setup(task, task.recipe, task.recipe.rounds), sites) for sites in divisions]
    everyone = studies_of(divisions[0].values())
    shown = {"accuracy", "auroc", "mae", "inconclusive", "conclusive_accuracy"}
    return {
        "sites": len(divisions[0]),
        "patients": {split: count_patients(everyone, split) for split in Split},
        "federated": fmean(row.read(one.federated.overall) for one in found),
        "pooled": fmean(row.read(one.pooled.overall) for one in found),
        "siloed": fmean(row.read(own.overall) for one in found for own in one.siloed.values()),
        "first_fold": found[0].federated.overall.model_dump(include=shown, exclude_none=True),
        "kept_round": found[0].federated.trained.card.kept_round,
    }


def shuffled_labels(row: Row, divisions: list[Sites]) -> dict[str, object]:
    task = TASKS[row.task]
    chance = replace(row, figure="auroc") if row.figure == "accuracy" else row
    return {"shuffled": fmean(federated(chance, task.recipe, shuffled(task, sites)) for sites in divisions[:FOLDS])}


def published_recipe(row: Row, divisions: list[Sites]) -> dict[str, object]:
    task = TASKS[row.task]
    recipe = task.published if task.published.columns else task.published.with_changes(**SHORTENED)
    examples = studies_of(divisions[0].values())
    cost = {name: operations(task, one, examples) for name, one in task.recipes.items()}
    return {"published": federated(row, recipe, divisions[0]), "operations": cost}


PARTS = {"default": default_recipe, "shuffled": shuffled_labels, "published": published_recipe}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; default: all")
    parser.add_argument("--part", choices=PARTS, action="append", help="default: all")
    parser.add_argument("--work", type=Path, metavar="FOLDER", help="keeps prepared studies and features between runs")
    options = parser.parse_args()
    data = data_folder(parser, "the public sets")
    if unknown := set(options.rows) - ROWS.keys():
        parser.error(f"There is no row {min(unknown)}.")

    table, ratios = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.rows or ROWS:
            row = ROWS[name]
            divisions = row.load(TASKS[row.task], data, options.work or Path(scratch))
            found: dict[str, object] = {"figure": row.figure, "target": row.target}
            for part in options.part or PARTS:
                found |= (measured := PARTS[part](row, divisions))
                print(name, json.dumps(measured), flush=True)
            table[name] = found
            if isinstance(cost := found.get("operations"), dict):
                ratios[f"published-{name}"] = cost["published"] / cost["default"]
    print(json.dumps({"table": table, "ratios": ratios}))


if __name__ == "__main__":
    main()
