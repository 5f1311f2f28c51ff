"""How the coordinator's Flower grid reaches sites, which only ever call in."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Protocol

from federation.buffers import NOTHING, Buffer


@dataclass(frozen=True, eq=False)
class Letter:
    """A Flower message on its way. Its numbers travel beside it, since protobuf would copy them several times."""

    envelope: bytes
    values: Buffer = field(default_factory=lambda: NOTHING)
    reply_bytes: int = 0  # the most values that a reply to it may have

    @property
    def size(self) -> int:
        return len(self.envelope) + len(self.values)


class Mailbox(Protocol):
    """An exception raised by any of these ends the run where it stands, and it can be resumed."""

    def nodes(self) -> list[int]:
        """The sites that are enrolled, not paused, and were heard from lately."""

    def post(self, node: int, message: Letter) -> str:
        """Leave a message for a site, in place of any that it has not answered. Returns the message's id."""

    def collect(self, ids: Collection[str]) -> dict[str, Letter]:
        """Take the replies that have arrived for these messages, waiting a moment at most."""
