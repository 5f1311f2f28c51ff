"""How the coordinator's Flower grid reaches sites, which only ever call in."""

from collections.abc import Collection
from typing import Protocol


class Mailbox(Protocol):
    """An exception raised by any of these ends the run where it stands, and it can be resumed."""

    def nodes(self) -> list[int]:
        """The sites that are enrolled, not paused, and were heard from lately."""

    def post(self, node: int, message: bytes) -> str:
        """Leave a message for a site, in place of any that it has not answered. Returns the message's id."""

    def collect(self, ids: Collection[str]) -> dict[str, bytes]:
        """Take the replies that have arrived for these messages, without waiting."""
