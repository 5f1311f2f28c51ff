"""Whether a score is more than luck: cross-validation, and a null from shuffled labels. Both train pooled models."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from federation.comparing.comparison import Progress, Setup
from federation.comparing.resampling import folds, shuffle_labels
from inference.evaluation.figures import Evaluation, evaluate
from inference.evaluation.tally import Tally, is_better
from inference.examples import Example


@dataclass(frozen=True)
class CrossValidation:
    folds: list[Evaluation]
    overall: Evaluation  # every patient once, scored by the fold that tested them


@dataclass(frozen=True)
class Null:
    observed: float  # the metric with the true labels
    shuffled: list[float]
    p_value: float


def cross_validate(
    setup: Setup, examples: Sequence[Example], count: int, seed: int = 0, progress: Progress = lambda _: None
) -> CrossValidation:
    task, tallies = setup.task, []
    for number, fold in enumerate(folds(task, examples, count, seed), 1):
        progress(f"Cross-validating, fold {number} of {count}")
        tallies.append(_tested(setup, fold))
    return CrossValidation([evaluate(task, one) for one in tallies], evaluate(task, reduce(operator.add, tallies)))


def permutation_null(
    setup: Setup, examples: list[Example], count: int, seed: int = 0, progress: Progress = lambda _: None
) -> Null | None:
    """None if the test patients give no metric. Shuffling keeps their labels among them, so then none would."""
    task, observed, shuffled = setup.task, _tested(setup, examples).metric, []
    if observed is None:
        return None
    for number in range(1, count + 1):
        progress(f"Training on shuffled labels, {number} of {count}")
        shuffled.append(_tested(setup, shuffle_labels(task, examples, seed * count + number)).metric)
    as_good = sum(not is_better(task, observed, metric) for metric in shuffled)
    return Null(observed, [metric for metric in shuffled if metric is not None], (1 + as_good) / (1 + count))


def _tested(setup: Setup, examples: list[Example]) -> Tally:
    return setup.train([examples]).test(examples)
