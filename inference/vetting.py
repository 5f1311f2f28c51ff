"""Whether a new model does worse than the one that a site serves. Needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inference.evaluation import histograms
from inference.evaluation.calibration import log_odds
from inference.evaluation.figures import Evaluation
from inference.evaluation.tally import is_better, metric_name
from inference.evaluation.vectors import Floats, shares, truths
from inference.examples import Example, Split
from inference.models.cards import Card
from inference.tasks import TASKS, Task

ENOUGH_PATIENTS = 30  # with fewer test patients, the validation patients are used too
MOST_STUDIES = 2000  # a run stays open until every site has checked its model
CHANCE = 0.025  # how often a model that is just as good may be held back
_SWAPS = 999
_BINS = 512


@dataclass(frozen=True)
class Measured:
    """How some models did on a site's held-out patients."""

    cohort: str  # the same whenever the same studies, with the same labels, were used
    evaluations: list[Evaluation]  # one for each model; none if there are no such patients
    worse: bool = False  # whether the first did worse than the second, beyond noise


def held_out(examples: Sequence[Example]) -> list[Example]:
    """Of all the site's datasets for a task. A patient whom any of them trains on is left out."""
    trained = [one for one in examples if one.split is Split.TRAIN]
    patients, scans = {one.patient for one in trained}, {one.prepared.name for one in trained}
    unseen = {
        one.prepared.name: one for one in examples if one.patient not in patients and one.prepared.name not in scans
    }
    test = [one for one in unseen.values() if one.split is Split.TEST]
    chosen = test if len({one.patient for one in test}) >= ENOUGH_PATIENTS else unseen.values()
    return sorted(chosen, key=lambda one: (one.patient, one.prepared.name))[:MOST_STUDIES]  # pseudonyms are random


def is_worse(task: Task, examples: Sequence[Example], new: Floats, old: Floats) -> bool:
    """From calibrated outputs, by a paired permutation test of the task's metric, which holds for few patients too.

    If the models are equally good, swapping their answers for any patients makes no difference but by chance.
    """
    share, truth = shares(examples), truths(task, examples)
    if task.estimates_age:
        ages = np.array([[one.age] for one in examples], dtype=np.float64)
        new, old = np.abs(new - ages), np.abs(old - ages)
    else:
        new, old = _ranks(task, new), _ranks(task, old)

    def merit(values: Floats) -> float:
        if task.estimates_age:
            return -float(share @ values[:, 0])
        return histograms.mean_auroc(histograms.count(values, truth, share, _BINS)) or 0

    if (gain := merit(new) - merit(old)) >= 0:
        return False
    patients = np.unique([one.patient for one in examples], return_inverse=True)[1]
    swaps = np.random.default_rng(0).random((_SWAPS, patients.max() + 1, 1)) < 0.5
    gains = [merit(np.where(swap[patients], old, new)) - merit(np.where(swap[patients], new, old)) for swap in swaps]
    return bool((np.less_equal(gains, gain + 1e-9).sum() + 1) / (_SWAPS + 1) <= CHANCE)


def _ranks(task: Task, outputs: Floats) -> Floats:
    """Each label's scores by their order alone, so that two models' can be swapped."""
    odds = log_odds(task, outputs, np.eye(len(task.labels), dtype=bool))
    below = np.stack([np.searchsorted(np.sort(column), column) for column in odds.T], axis=1)
    return histograms.centers(_BINS)[below * _BINS // len(odds)]


def validation_objection(new: Card, served: Card | None) -> str:
    """Why federated validation speaks against a model, if it does. `served` is the federation's earlier model.

    A site has only sums of that validation, so the noise is taken from the interval of the model's test figure.
    """
    if new.base_metric is not None:
        earlier, whose = new.base_metric, f"model {new.base}, which it was built on, had"
    elif served and served.metric is not None:
        earlier, whose = served.metric, f"model {served.version} had, in its own run,"
    else:
        return ""
    task, figure = TASKS[new.task], new.evaluation and new.evaluation.headline
    if new.metric is None or not figure or not is_better(task, earlier, new.metric):
        return ""
    if abs(earlier - new.metric) <= max(figure.high - figure.value, figure.value - figure.low):
        return ""
    return f"On federated validation its {metric_name(task)} is {new.metric:.3f}, where {whose} {earlier:.3f}."
