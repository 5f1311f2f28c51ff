"""A dataset's privacy budget. What runs spend is recorded by patient, so that no new import or deletion resets it."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from federation.plans import Plan
from inference.examples import load_manifest
from webapp.datasets.models import Dataset, Spending


@dataclass(frozen=True)
class Spent:
    """The sums over runs for the patient who has been charged most."""

    epsilon: float
    delta: float
    exact_runs: int  # runs without differential privacy that had any of the patients


def spent(dataset: Dataset) -> Spent:
    return _spent(dataset.manifest, dataset.updated, Spending.objects.count())


def objection(dataset: Dataset, plan: Plan) -> str:
    """Why the dataset's budget does not allow the plan, if it does not."""
    if not plan.privacy:
        return (
            f"{dataset} is kept for differentially private runs, and this is not one." if dataset.private_only else ""
        )
    so_far = spent(dataset).epsilon
    if round(so_far + plan.privacy.epsilon, 9) <= dataset.privacy_budget:
        return ""
    return (
        f"The run needs ε = {plan.privacy.epsilon:g}, and patients of {dataset} have spent {so_far:g} of its privacy "
        f"budget of {dataset.privacy_budget:g}. Ask the coordinator for a smaller ε, or raise the dataset's budget."
    )


def charge(dataset: Dataset, plan: Plan) -> None:
    """In full and for good. A dataset cannot change while it is enrolled, so these are all of the run's patients."""
    terms = plan.privacy.model_dump(include={"epsilon", "delta"}) if plan.privacy else {}
    Spending.objects.create(run=plan.run, patients=sorted(_patients(dataset.manifest)), **terms)


def _patients(manifest: Path) -> set[str]:
    return {example.patient for example in load_manifest(manifest)} if manifest.exists() else set()


@lru_cache(32)
def _spent(manifest: Path, edition: datetime, spendings: int) -> Spent:
    patients, exact_runs = _patients(manifest), 0
    epsilons: Counter[str] = Counter()
    deltas: Counter[str] = Counter()
    for spending in Spending.objects.iterator(chunk_size=1):
        shared = patients.intersection(spending.patients)
        if spending.epsilon is None:
            exact_runs += bool(shared)
        else:
            epsilons.update(dict.fromkeys(shared, spending.epsilon))
            deltas.update(dict.fromkeys(shared, spending.delta))
    return Spent(round(max(epsilons.values(), default=0), 9), round(max(deltas.values(), default=0), 15), exact_runs)
