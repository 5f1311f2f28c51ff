"""What a site and the coordinator tell each other apart from Flower messages. Needs neither torch nor Flower."""

from enum import StrEnum
from typing import Annotated, Any
from uuid import UUID

from pydantic import ConfigDict, Field

from federation.hours import Hours
from federation.plans import Data

COUNT_STEP = 10  # a headcount counts in tens, rounded down, so no small count can be read or worked out from it


class RunStatus(StrEnum):
    PLANNED = "planned"
    RUNNING = "running"
    DELIVERING = "delivering"
    FINISHED = "finished"
    STOPPED = "stopped"
    FAILED = "failed"


OPEN = (RunStatus.PLANNED, RunStatus.RUNNING)  # the statuses in which a site can still take part


class Decision(StrEnum):
    """Where a site stands on a run."""

    INVITED = "invited"
    ENROLLED = "enrolled"
    DECLINED = "declined"
    PAUSED = "paused"
    WITHDRAWN = "withdrawn"


class News(Data):
    """Installations upgrade one at a time, so a field that a release adds has a default, and older ones pass it by."""

    model_config = ConfigDict(extra="ignore")


Name = Annotated[str, Field(max_length=60, pattern=r"^[^\x00]*$")]
Count = Annotated[int, Field(ge=0, le=10**8, multiple_of=COUNT_STEP)]


class Joining(News):
    secret: str = Field(max_length=100)


class Welcome(News):
    name: str = Field(max_length=100)  # the site's, as the federation knows it


class Standing(News):
    run: UUID
    plan_hash: str = Field(max_length=64)  # of the plan that the site goes by
    decision: Decision
    stage: Name
    amendment_hash: str = Field(default="", max_length=64)
    approves_amendment: bool | None = None  # None until its admin has decided


class Headcount(News):
    """The patients that a site could offer a run of one task."""

    patients: Count
    classes: dict[Name, Count] = Field(max_length=100)

    @classmethod
    def of(cls, patients: int, classes: dict[str, int]) -> "Headcount":
        rounded = {label: count - count % COUNT_STEP for label, count in classes.items()}
        return cls(patients=patients - patients % COUNT_STEP, classes=rounded)


class CheckIn(News):
    """Sent by a site every few seconds. It is the site's heartbeat, however long its training takes."""

    standings: tuple[Standing, ...]  # in the runs that it takes to be open
    models: tuple[UUID, ...]  # the run behind its newest model of each task
    hours: Hours = Hours()
    resting: bool = False  # outside those hours, by the site's own clock
    headcounts: dict[Name, Headcount] | None = Field(
        default=None, max_length=100
    )  # by task; None unless its admin opted in

    @property
    def in_words(self) -> str:
        usual = "This site's decision and stage in each run, its training hours, and which models it has"
        return usual if self.headcounts is None else f"{usual}; its patients by task and class, in tens"


class RunNews(News):
    run: UUID
    plan: dict[str, Any]  # parsed by itself, so that a plan from a newer release holds up no other
    status: RunStatus
    round: int = Field(ge=0, le=10_000)
    amendment: dict[str, Any] | None = None  # the plan with a longer roster, while it waits for approval


class Bulletin(News):
    """The coordinator's answer to a check-in."""

    runs: tuple[RunNews, ...]
    models: tuple[UUID, ...]  # the runs whose models the site should fetch
