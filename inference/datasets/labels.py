"""What the words of a table, or the name of a folder, say of a study: its labels, its split, its patient."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from inference.datasets.listing import Entry
from inference.errors import Refused
from inference.examples import Split
from inference.tables import cells
from inference.tables.cells import AGE_COLUMNS, SEX_COLUMNS, plain
from inference.tasks import Task

LABEL_COLUMNS = ("label", "labels", "finding labels", "class", "diagnosis", "dx", "group")
SPLITS = {
    **dict.fromkeys(["train", "training"], Split.TRAIN),
    **dict.fromkeys(["val", "valid", "validation"], Split.VALIDATION),
    **dict.fromkeys(["test", "testing", "holdout"], Split.TEST),
}
PROBLEMS_SHOWN = 10


def label_columns(task: Task) -> tuple[str, ...]:
    return (task.label_column, *LABEL_COLUMNS) if task.label_column else LABEL_COLUMNS


def label_named(word: str, task: Task) -> str | None:
    return _vocabulary((*task.labels, task.normal), task.aliases).get(_key(word))


def labels_in(cell: str, task: Task) -> tuple[str, ...]:
    words = [word for word in re.split("[|;,]", cell) if word.strip()] if task.multi_label else []
    found = set()
    for word in words or [cell]:
        if (label := label_named(word, task)) is None:
            known = ", ".join(dict.fromkeys((*task.labels, task.normal)))
            raise ValueError(f"“{word.strip()}” is not a label of {task.name}. Use {known}.")
        found.add(label)
    if task.normal in found and len(found) > 1:
        raise ValueError(f"“{task.normal}” stands beside a finding.")
    return tuple(label for label in task.labels if label in found)


def cell_under(row: Mapping[str, str], names: Iterable[str]) -> str:
    """The row's cell in the first of these columns that it has, or ""."""
    by_name = {plain(heading): cell for heading, cell in row.items()}
    return next((by_name[name] for name in map(plain, names) if name in by_name), "")


def mark_in(row: Mapping[str, str]) -> Split | None:
    if (cell := cell_under(row, ["split"])) and plain(cell) not in SPLITS:
        raise ValueError(f"“{cell}” is not a split. Use train, val or test.")
    return SPLITS.get(plain(cell))


@dataclass
class Faults:
    """What is wrong in a table's rows. A wrong label refuses the table, and an impossible age is only left out."""

    table: str
    fatal: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)

    def described(self, entry: Entry, label: str, task: Task) -> Entry:
        """The entry, with what its cells say."""
        try:
            entry = replace(entry, labels=labels_in(label, task), mark=mark_in(entry.cells))
        except ValueError as error:
            self.fatal.append(f"Line {entry.line}: {error}")
        try:
            entry = replace(entry, sex=cells.sex(cell_under(entry.cells, SEX_COLUMNS)))
        except ValueError as error:
            self.unknown.append(f"Line {entry.line}: {error}")
        try:
            entry = replace(entry, age=cells.age(cell_under(entry.cells, AGE_COLUMNS)))
        except ValueError as error:
            self.unknown.append(f"Line {entry.line}: {error}")
        return entry

    def notes(self) -> list[str]:
        """Raises `Refused` if a fault is fatal."""
        if self.fatal:
            raise Refused("\n".join([f"{self.table} has rows to correct.", *_first(self.fatal)]))
        return [" ".join(["These ages and sexes count as unknown.", *_first(self.unknown)])] if self.unknown else []


def _first(problems: Sequence[str]) -> list[str]:
    more = len(problems) - PROBLEMS_SHOWN
    return [*problems[:PROBLEMS_SHOWN], *([f"And {more:,} more."] if more > 0 else [])]


@lru_cache
def _vocabulary(labels: tuple[str, ...], aliases: tuple[tuple[str, ...], ...]) -> dict[str, str]:
    return {_key(name): names[0] for names in (*aliases, *zip(labels)) for name in names}


def _key(word: str) -> str:
    """With 0,5 and .50 written as 0.5, and 1.0 as 1."""
    return re.sub(
        r"\d*[.,]?\d+$", lambda number: f"{float(number[0].replace(',', '.')):g}", plain(word[:100]).removesuffix(".")
    )
