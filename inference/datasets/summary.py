"""A dataset in figures."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from inference.examples import Example, Split
from inference.tasks import Task

COMMON_SHARE = 0.9

Counted = tuple[Example, Iterable[str]]  # with the names of its measures


@dataclass(frozen=True)
class Summary:
    studies: int
    patients: int
    classes: dict[str, int]  # studies by label
    splits: dict[str, int]  # patients by split
    measures: tuple[str, ...]  # those that nine in ten of the patients have


def summarize(studies: Sequence[Counted], task: Task) -> Summary:
    classes = Counter(label for example, _ in studies for label in example.labels or (task.normal,) if label)
    splits = Counter({example.patient: example.split for example, _ in studies}.values())
    measured = defaultdict(list)
    for example, names in studies:
        measured[example.patient].append(names)
    counts = Counter(name for own in measured.values() for name in set().union(*own))
    common = tuple(sorted(name for name, count in counts.items() if count >= COMMON_SHARE * len(measured)))
    by_split = {split.value: splits[split] for split in Split}
    return Summary(len(studies), len(measured), dict(classes.most_common()), by_split, common)
