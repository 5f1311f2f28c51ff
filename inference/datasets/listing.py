"""What a source says that a dataset holds, before any study is opened."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from inference.examples import Split


class Cause(StrEnum):
    UNMATCHED_ROW = "unmatched row"
    UNMATCHED_FILE = "unmatched file"
    UNREADABLE = "unreadable"
    DUPLICATE = "duplicate"
    INELIGIBLE = "ineligible"  # it has no label, or is not of the people whom the task learns from
    SPLIT = "between splits"


@dataclass(frozen=True)
class Skipped:
    line: int  # in its table, or 0
    file: str
    cause: Cause
    reason: str


@dataclass(frozen=True)
class Entry:
    """One labeled study."""

    line: int
    file: str  # what the admin knows it by
    paths: tuple[Path, ...]  # none for a row of measures
    patient: str  # an id as it was written, or ""
    labels: tuple[str, ...]
    mark: Split | None = None  # where its source puts it
    age: float | None = None
    sex: str = ""
    cells: dict[str, str] = field(default_factory=dict)  # its row, by heading
    measures: dict[str, float] = field(default_factory=dict)
    series: str = ""  # the one that a clinician chose
    origin: str = ""  # the id of the clinician's study that it is

    @property
    def place(self) -> str:
        return f"{self.file} (line {self.line})" if self.line else self.file

    def skipped(self, cause: Cause, reason: str) -> Skipped:
        return Skipped(self.line, self.file, cause, reason)


@dataclass(frozen=True)
class Listing:
    entries: list[Entry]
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # how it was understood, where the admin should check that
