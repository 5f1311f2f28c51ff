"""What one import leaves in its folder. A dataset is its first batch and those that were added to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from inference.datasets.summary import Counted
from inference.examples import Example
from inference.files import write_atomically


@dataclass(frozen=True)
class Member:
    example: Example
    content: str
    origin: str  # the id of the clinician's study that it is, or ""
    position: int  # of its thumbnail
    measures: int  # the position of its measures' names, which most members share


@dataclass(frozen=True)
class _Stored:
    members: list[Member]  # with paths relative to the folder
    names: list[tuple[str, ...]]


_STORED = TypeAdapter(_Stored)


@dataclass(frozen=True)
class Batch:
    folder: Path

    def prepared(self, origin: str = "") -> Path:
        """What comes from a clinician's study has a folder of its own, which is deleted with the study."""
        return self.folder / "prepared" / origin

    def save(self, members: Sequence[Member], names: list[tuple[str, ...]], thumbnails: NDArray[np.uint8]) -> None:
        np.save(partial := self.folder / "partial.npy", thumbnails)
        partial.replace(self._thumbnails)
        relative = [_at(one, one.example.prepared.relative_to(self.folder)) for one in members]
        write_atomically(self._members, _STORED.dump_json(_Stored(relative, names)))

    def members(self) -> list[Member]:
        return self._load().members

    def counted(self) -> list[Counted]:
        stored = self._load()
        return [
            (_at(one, self.folder / one.example.prepared).example, stored.names[one.measures]) for one in stored.members
        ]

    def thumbnails(self) -> NDArray[np.uint8]:
        return np.load(self._thumbnails, mmap_mode="r")

    def forget(self, origin: str) -> None:
        if not self._members.exists():  # it has not been imported
            return
        stored = self._load()
        thumbnails = np.load(self._thumbnails, mmap_mode="r+")
        if len(thumbnails):
            thumbnails[[one.position for one in stored.members if one.origin == origin]] = 0
            thumbnails.flush()
        kept = [one for one in stored.members if one.origin != origin]
        write_atomically(self._members, _STORED.dump_json(replace(stored, members=kept)))

    def _load(self) -> _Stored:
        return _STORED.validate_json(self._members.read_bytes())

    @property
    def _members(self) -> Path:
        return self.folder / "members.json"

    @property
    def _thumbnails(self) -> Path:
        return self.folder / "thumbnails.npy"


def _at(member: Member, prepared: Path) -> Member:
    return replace(member, example=replace(member.example, prepared=prepared))
