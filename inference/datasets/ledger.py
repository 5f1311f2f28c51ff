"""A site's record of each patient's split. It outlives datasets, as the models that were trained on them do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock
from pydantic import TypeAdapter

from inference.datasets.batches import Batch, Member
from inference.datasets.lookalikes import NO_THUMBNAILS
from inference.datasets.selection import History, Selection
from inference.datasets.splits import Place
from inference.files import write_atomically

_PLACES = TypeAdapter(dict[str, Place])  # by pseudonym


@dataclass(frozen=True)
class Ledger:
    path: Path

    @property
    def lock(self) -> FileLock:
        """Held from reading the history to recording a selection, so that two imports never place one patient."""
        return FileLock(self.path.with_suffix(".lock"))

    def history(self, same_dataset: Sequence[Batch], same_kind: Sequence[Batch]) -> History:
        thumbnails, owners = {}, {}
        for batch in same_kind:
            try:
                stored, members = batch.thumbnails(), batch.members()
            except FileNotFoundError:  # deleted since this import began
                continue
            for member in members if len(stored) else ():
                thumbnails[member.content], owners[member.content] = stored[member.position], member.example.patient
        contents = frozenset(member.content for batch in same_dataset for member in batch.members())
        stacked = np.stack(list(thumbnails.values())) if thumbnails else NO_THUMBNAILS
        return History(self._places(), contents, stacked, list(owners.values()))

    def record(self, selection: Selection, batch: Batch) -> None:
        new = {name: one.place for one in selection.kept for name in (one.patient, one.place.group)}
        write_atomically(self.path, _PLACES.dump_json(new | self._places()))
        names: dict[tuple[str, ...], int] = {}
        members = []
        for position, one in enumerate(selection.kept):
            measures = names.setdefault(tuple(one.look.entry.measures), len(names))
            members.append(Member(one.example, one.look.content, one.look.entry.origin, position, measures))
        thumbnails = [one.look.thumbnail for one in selection.kept if one.look.thumbnail is not None]
        batch.save(members, list(names), np.stack(thumbnails) if thumbnails else NO_THUMBNAILS)

    def _places(self) -> dict[str, Place]:
        return _PLACES.validate_json(self.path.read_bytes()) if self.path.exists() else {}
