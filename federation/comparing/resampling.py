"""The same patients again: in the folds of a cross-validation, or with their labels shuffled."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle

from federation.comparing.dealing import by_patient, classes_of, shuffled
from inference.datasets.splits import VALIDATION_SHARE
from inference.examples import Example, Split
from inference.tasks import Task

_AGE_BANDS = 10


def folds(task: Task, examples: Sequence[Example], count: int, seed: int = 0) -> list[list[Example]]:
    """All the examples in their order, `count` times over, with new splits that are even in each class.

    Each patient is a test patient in exactly one fold.
    """
    patients = shuffled(by_patient(examples), seed)
    classes = classes_of(task, patients, _AGE_BANDS)
    ordered = [patient[0].patient for _, patient in sorted(zip(classes, patients, strict=True), key=lambda one: one[0])]
    every = round(1 / VALIDATION_SHARE)
    divided = []
    for fold in range(count):
        splits = dict.fromkeys(ordered[fold::count], Split.TEST)
        others = [patient for patient in ordered if patient not in splits]
        splits |= dict.fromkeys(others[fold % every :: every], Split.VALIDATION)
        divided.append([replace(one, split=splits.get(one.patient, Split.TRAIN)) for one in examples])
    return divided


def shuffle_labels(task: Task, examples: Sequence[Example], seed: int) -> list[Example]:
    """The examples in their order. Each patient takes the labels, or the age, of another in the same split."""
    patients = shuffled(by_patient(examples), seed)
    donors: dict[str, Iterator[Example]] = {}
    for split in Split:
        alike = [patient for patient in patients if patient[0].split is split]
        donors |= dict(zip(sorted(patient[0].patient for patient in alike), map(cycle, alike), strict=True))
    truth = "age" if task.estimates_age else "labels"
    return [replace(one, **{truth: getattr(next(donors[one.patient]), truth)}) for one in examples]
