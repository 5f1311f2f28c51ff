"""The part of each day in which a site trains."""

from collections.abc import Sequence

from pydantic import Field

from federation.plans import Data

DAY = 24 * 60  # minutes


class Hours(Data):
    """In minutes after midnight UTC. They may run past midnight, and they last all day if they end where they start."""

    start: int = Field(default=0, ge=0, lt=DAY)
    end: int = Field(default=0, ge=0, lt=DAY)

    def __contains__(self, minute: int) -> bool:
        return (minute - self.start) % DAY < ((self.end - self.start) % DAY or DAY)

    def __str__(self) -> str:
        if self.start == self.end:
            return "all day"
        return " to ".join(f"{minute // 60:02}:{minute % 60:02}" for minute in (self.start, self.end)) + " UTC"


def shared_minutes(sites: Sequence[Hours], needed: int) -> int:
    """For how long each day at least so many of these sites train."""
    return sum(sum(minute in hours for hours in sites) >= needed for minute in range(DAY))
