"""How a letter crosses HTTPS. A small signed parcel names its values piece by piece, and they follow by themselves.

So a piece is checked as soon as it arrives, a transfer that is cut goes on from the last whole piece, and a piece that
the receiver already holds need not travel.
"""

import math
from collections.abc import Iterator
from typing import Annotated, Self
from uuid import UUID

from pydantic import ConfigDict, Field, model_validator

from federation.buffers import Buffer, digest, streamed
from federation.plans import Data

PIECE_BYTES = 2**18  # the coordinator holds one for each site that is sending


def pieces_of(values: Buffer, first: int = 0) -> Iterator[Buffer]:
    return streamed(values[at : at + PIECE_BYTES] for at in range(first * PIECE_BYTES, len(values), PIECE_BYTES))


class Manifest(Data):
    size: int = Field(default=0, ge=0, lt=2**40)  # bytes
    pieces: tuple[Annotated[str, Field(pattern="^[0-9a-f]{64}$")], ...] = ()  # the digest of each

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if len(self.pieces) != math.ceil(self.size / PIECE_BYTES):
            raise ValueError("the pieces do not add up to the size")
        return self

    @classmethod
    def of(cls, values: Buffer) -> Self:
        return cls(size=len(values), pieces=tuple(map(digest, pieces_of(values))))

    @property
    def name(self) -> str:
        return digest(self.model_dump_json().encode())

    def span(self, first: int, end: int) -> slice:
        """The bytes of these pieces."""
        return slice(min(first * PIECE_BYTES, self.size), min(end * PIECE_BYTES, self.size))


class Parcel(Data):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    message: UUID  # the id of the request, also in a reply
    envelope: bytes
    values: Manifest
    reply_bytes: int = Field(default=0, ge=0)  # the most values that a reply to it may have


class Receipt(Data):
    """The coordinator's answer to a reply's parcel."""

    wanted_from: int | None = Field(default=None, ge=0)  # the first piece that it lacks; None if it wants no more
