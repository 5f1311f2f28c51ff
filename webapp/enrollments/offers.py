"""What each of a site's datasets would mean for a plan: whether it fits, and how long the site would work."""

import os
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from django.conf import settings

from federation.plans import MINIMUM_PATIENTS, Plan
from federation.workload import core_seconds
from inference.examples import Split, load_manifest
from webapp.datasets import budget
from webapp.datasets.models import Dataset
from webapp.membership.models import Policy

_NAMED = 5  # missing columns


@dataclass(frozen=True)
class Contents:
    patients: dict[str, int]  # by label
    slices: Counter[Split]  # or a table's rows


@dataclass(frozen=True)
class Offer:
    dataset: Dataset
    problem: str  # why it cannot take part, if it cannot
    seconds: float | None  # of this site's own work, on its processor


def offers(plan: Plan) -> list[Offer]:
    datasets = Dataset.objects.filter(task=plan.task, extends=None).prefetch_related("additions")
    found = [(one, problem_of(one, plan)) for one in datasets if one.can_train]
    return [Offer(one, problem, None if problem else _seconds(one, plan)) for one, problem in found]


def problem_of(dataset: Dataset, plan: Plan) -> str:
    if dataset.task != plan.task:
        return f"The run trains {plan.task}, and {dataset} is a dataset for {dataset.task}."
    if not dataset.can_train:
        return f"{dataset} must have finished importing under this release, with at least {MINIMUM_PATIENTS} patients."
    if missing := [column for column in plan.recipe.columns if column not in dataset.measures]:
        more = f" and {len(missing) - _NAMED} more" if len(missing) > _NAMED else ""
        return (
            f"The plan needs {', '.join(missing[:_NAMED])}{more} for nine in ten patients, which {dataset} lacks. "
            "Import a table that has them, or ask the coordinator for a plan with other columns."
        )
    return budget.objection(dataset, plan)


def contents_of(dataset: Dataset) -> Contents:
    return _contents(dataset.manifest, dataset.updated)


@lru_cache(32)
def _contents(manifest: Path, edition: datetime) -> Contents:
    slices: Counter[Split] = Counter()
    labeled = set()
    for example in load_manifest(manifest) if manifest.exists() else ():
        slices[example.split] += max(1, example.slices)
        labeled |= {(label, example.patient) for label in example.labels}
    return Contents(Counter(label for label, _ in labeled), slices)


def _seconds(dataset: Dataset, plan: Plan) -> float:
    trains = settings.HOME.signing_key().public in plan.trainers.keys.values()
    cores = len(os.sched_getaffinity(0))
    return core_seconds(plan, contents_of(dataset).slices, trains) / min(Policy.current().threads or cores, cores)
