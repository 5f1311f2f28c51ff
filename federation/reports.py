"""What the coordinator learns from a run. Needs neither torch nor Flower."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol


class RoundKind(StrEnum):
    HEAD = "head"
    FINE_TUNE = "fine-tune"


@dataclass(frozen=True)
class SiteFigures:
    """The only per-site figures that leave a site."""

    node: int
    patients: int
    loss: float | None
    metric: float | None  # None where the site's validation patients are too few or all of one class
    epsilon: float | None = None  # that a private run has spent so far of its training patients' privacy


@dataclass(frozen=True)
class RoundReport:
    number: int  # from 1
    kind: RoundKind
    asked: tuple[int, ...]  # nodes
    answered: tuple[int, ...]
    loss: float | None  # of the round's model, on all sites' validation patients
    metric: float | None
    metric_name: str
    sites: tuple[SiteFigures, ...]
    seconds: float


class Outcome(StrEnum):
    PENDING = "pending"
    ANSWERED = "answered"
    REFUSED = "refused"
    DROPPED = "dropped"  # it paused or fell silent, or the coordinator stopped
    LATE = "late"


@dataclass(frozen=True)
class Turn:
    """One request to one site. Times are seconds since the epoch."""

    node: int
    topic: str
    asked: float
    until: float  # when it ended, or its deadline while it is pending
    outcome: Outcome


class Observer(Protocol):
    """Told of a run's progress. An exception raised here ends the run where it stands, and it can be resumed."""

    def round_started(self, number: int, kind: RoundKind) -> None: ...

    def waiting(self, reason: str) -> None:
        """Too few sites are answering. Called at least every few seconds until there are enough."""

    def turns_taken(self, turns: Sequence[Turn]) -> None:
        """The round's requests so far. Called at every look for replies, so it has to be quick."""

    def site_refused(self, node: int, reason: str) -> None: ...

    def round_finished(self, report: RoundReport) -> None:
        """After a crash, the same report may be given again."""
