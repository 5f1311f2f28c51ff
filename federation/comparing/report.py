"""A comparison as report.json and as one self-contained page. Neither names a patient or a study."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from federation.comparing import plots
from federation.comparing.comparison import Comparison, Scored, Setup
from federation.comparing.dealing import Sites, count_patients
from federation.comparing.significance import CrossValidation, Null
from federation.plans import MINIMUM_PATIENTS
from inference.evaluation.census import Census
from inference.evaluation.figures import SMALLEST_GROUP, TITLES, Evaluation
from inference.examples import Split
from inference.models.cards import save_model
from inference.results import NOTICE
from inference.verdicts import limits

CHECKED_MODEL = "the default recipe's first round, whose exact head is the same pooled as federated"


@dataclass(frozen=True)
class Report:
    setup: Setup
    split: str  # how patients were dealt
    seed: int
    sites: Sites
    left_out: Sites
    skipped: dict[str, int]  # how many rows or files the import did not use, by cause
    comparison: Comparison
    cross_validation: CrossValidation | None
    null: Null | None

    def write(self, folder: Path) -> None:
        data, task, federated = self.as_data(), self.setup.task, self.comparison.federated.trained
        save_model(folder / "model.safetensors", federated.card, federated.weights)
        (folder / "report.json").write_text(json.dumps(data, indent=1, allow_nan=False), encoding="utf-8")
        pages = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
        page = pages.get_template("report.html").render(
            **data,
            report=self,
            titles=TITLES,
            plots=plots.draw(self.comparison, self.null),
            notice=NOTICE,
            limits=() if task.estimates_age else limits(task, federated.card.calibration),
            minimum_patients=MINIMUM_PATIENTS,
            smallest_group=SMALLEST_GROUP,
        )
        (folder / "report.html").write_text(page, encoding="utf-8")

    def as_data(self) -> dict[str, Any]:
        setup, comparison, folds = self.setup, self.comparison, self.cross_validation
        return {
            "task": setup.task.name,
            "recipe": setup.recipe.name,
            "rounds": setup.rounds,
            "columns": setup.recipe.columns,
            "split": self.split,
            "seed": self.seed,
            "siloed": {
                **{name: comparison.siloed_mean(name) for name in TITLES},
                "sites": {name: _model(one) for name, one in comparison.siloed.items()},
            },
            "federated": _model(comparison.federated),
            "pooled": _model(comparison.pooled),
            "sites": {name: self._site(name) for name in self.sites},
            "left_out": {name: count_patients(own) for name, own in self.left_out.items()},
            "skipped": self.skipped,
            "cross_validation": folds
            and {"model": CHECKED_MODEL, **_values(folds.overall), "folds": [_values(one) for one in folds.folds]},
            "permutation": self.null
            and {"model": CHECKED_MODEL, **asdict(self.null), "mean": fmean(self.null.shuffled)},
        }

    def _site(self, name: str) -> dict[str, Any]:
        own = self.sites[name]
        census = Census.of(self.setup.task, own)
        patients = {split.value: count_patients(own, split) for split in Split}
        return {"studies": census.studies, "patients": patients, "labels": census.by_label, "ages": census.ages}


def _values(evaluation: Evaluation) -> dict[str, Any]:
    figures = {name: getattr(evaluation, name) for name in TITLES}
    return {"patients": evaluation.patients, **{name: one and one.value for name, one in figures.items()}}


def _model(scored: Scored) -> dict[str, Any]:
    return {
        **_values(scored.overall),
        "kept_round": scored.trained.card.kept_round,
        "by_test_site": {name: _values(one) for name, one in scored.by_site.items()},
        "evaluation": scored.overall.model_dump(),
    }
