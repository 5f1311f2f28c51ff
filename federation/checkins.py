"""What a site and the coordinator tell each other apart from Flower messages. Needs neither torch nor Flower."""

from enum import StrEnum
from typing import Any
from uuid import UUID

from pydantic import Field

from federation.plans import Data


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


class Joining(Data):
    secret: str = Field(max_length=100)


class Welcome(Data):
    name: str = Field(max_length=100)  # the site's, as the federation knows it


class Standing(Data):
    run: UUID
    plan_hash: str = Field(max_length=64)
    decision: Decision
    stage: str = Field(max_length=60, pattern=r"^[^\x00]*$")


class CheckIn(Data):
    """Sent by a site every few seconds."""

    standings: tuple[Standing, ...]  # in the runs that it takes to be open
    models: tuple[UUID, ...]  # the run behind its newest model of each task

    @property
    def in_words(self) -> str:
        return "This site's decision and stage in each run, and which models it has"


class RunNews(Data):
    run: UUID
    plan: dict[str, Any]  # parsed by itself, so that a plan from a newer release holds up no other
    status: RunStatus
    round: int = Field(ge=0, le=10_000)


class Bulletin(Data):
    """The coordinator's answer to a check-in."""

    runs: tuple[RunNews, ...]
    models: tuple[UUID, ...]  # the runs whose models the site should fetch
