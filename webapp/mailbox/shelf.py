"""The files in which a run's letters wait. None is synced to disk, since after a crash the sum is asked for again."""

import shutil
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from federation.buffers import NOTHING, Buffer, mapped
from federation.mailbox import Letter
from federation.parcels import Manifest, Parcel, pieces_of
from webapp.runs.models import Run

Id = uuid.UUID | str


class Shelf:
    def __init__(self, run: uuid.UUID) -> None:
        self._folder = Run(id=run).folder / "mail"

    def empty(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(parents=True, exist_ok=True)

    def values(self, manifest: Manifest) -> Path:
        return self._folder / f"{manifest.name}.values"

    def put_values(self, values: Buffer) -> Manifest:
        """One copy serves all sites. It takes the place of the last, as a run asks one thing at a time."""
        manifest = Manifest.of(values)
        if not (file := self.values(manifest)).exists():
            for earlier in self._folder.glob("*.values"):
                earlier.unlink()
            _write(file, (piece.data for piece in pieces_of(values)))
        return manifest

    def put_message(self, parcel: Parcel) -> None:
        self._put(parcel, "message")

    def message(self, message: Id) -> Parcel | None:
        """Unless it has been answered."""
        return None if self._file(message, "reply").exists() else self._parcel(message, "message")

    def ring(self, node: int) -> None:
        """Tells a site's long poll that there is a message, far more cheaply than a look at the database could."""
        with (self._folder / f"{node}.bell").open("ab") as bell:
            bell.write(b".")

    def rings(self, node: int) -> int:
        try:
            return (self._folder / f"{node}.bell").stat().st_size
        except FileNotFoundError:
            return 0

    def offer(self, reply: Parcel) -> int:
        """Make room for a reply's values. Returns how many bytes of them have come so far."""
        upload = self._file(reply.message, "upload")
        if self.offered(reply.message) != reply:
            upload.unlink(missing_ok=True)
            upload.touch()
            self._put(reply, "offer")
        return upload.stat().st_size

    def offered(self, message: Id) -> Parcel | None:
        return self._parcel(message, "offer")

    def upload(self, message: Id) -> BinaryIO:
        """Only checked pieces are written to it, with no gap, so its size says how far the transfer has come."""
        return self._file(message, "upload").open("r+b")

    def accept(self, message: Id) -> None:
        self._file(message, "offer").rename(self._file(message, "reply"))

    def take_reply(self, message: Id) -> Letter | None:
        if not (reply := self._parcel(message, "reply")):
            return None
        with self.upload(message) as file:
            letter = Letter(reply.envelope, mapped(file) if reply.values.size else NOTHING)
        self.discard(message)
        return letter

    def discard(self, message: Id) -> None:
        for kind in ("message", "offer", "reply", "upload"):
            self._file(message, kind).unlink(missing_ok=True)

    def _put(self, parcel: Parcel, kind: str) -> None:
        _write(self._file(parcel.message, kind), [parcel.model_dump_json().encode()])

    def _parcel(self, message: Id, kind: str) -> Parcel | None:
        with suppress(FileNotFoundError, ValidationError):  # a power cut may leave a file half written
            return Parcel.model_validate_json(self._file(message, kind).read_bytes())
        return None

    def _file(self, message: Id, kind: str) -> Path:
        return self._folder / f"{message}.{kind}"


def _write(path: Path, parts: Iterable[bytes | memoryview]) -> None:
    partial = path.with_name(f"{uuid.uuid4()}.partial")
    with partial.open("wb") as file:
        file.writelines(parts)
    partial.replace(path)
