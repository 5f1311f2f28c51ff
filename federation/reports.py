"""What the coordinator learns from a run. Needs neither torch nor Flower."""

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


class Observer(Protocol):
    """Told of a run's progress. An exception raised here ends the run where it stands, and it can be resumed."""

    def round_started(self, number: int, kind: RoundKind) -> None: ...

    def waiting(self, reason: str) -> None:
        """Too few sites are answering. Called at least every few seconds until there are enough."""

    def site_refused(self, node: int, reason: str) -> None: ...

    def round_finished(self, report: RoundReport) -> None:
        """After a crash, the same report may be given again."""
