"""Finding the files of a study: walking folders, unpacking archives and leaving out clutter."""

import os
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from inference import limits
from inference.errors import Refused
from inference.reading.archives import unpack_zip
from inference.reading.failures import refusing_damage
from inference.reading.formats import VOLUME_FORMATS, Format, identify, open_plain
from inference.tables.reading import WORKBOOKS

_CLUTTER = {"__macosx", ".ds_store", "thumbs.db", "desktop.ini", "$recycle.bin", ".trashes", "@eadir", ".git"}


@dataclass(frozen=True)
class File:
    path: Path
    format: Format


class Scratch:
    """A temporary folder for what one study unpacks to, with a single allowance for all of its archives."""

    def __init__(self, folder: Path, *, files: int, size: int) -> None:
        self._folder = folder
        self._files_left = files
        self._bytes_left = size

    def unzip(self, archive: Path) -> list[Path]:
        paths = unpack_zip(archive, self._new_path(), max_files=self._files_left, max_bytes=self._bytes_left)
        self._files_left -= len(paths)
        self._bytes_left -= sum(path.stat().st_size for path in paths)
        return [path for path in paths if not any(map(is_clutter, path.relative_to(self._folder).parts))]

    def store(self, chunks: Iterable[bytes]) -> Path:
        path = self._new_path()
        with path.open("xb") as file:
            for chunk in chunks:
                self._bytes_left -= len(chunk)
                if self._bytes_left < 0:
                    raise Refused("A compressed file unpacks to too much data to be a scan. Export the study again.")
                file.write(chunk)
        return path

    def _new_path(self) -> Path:
        return self._folder / secrets.token_hex(8)


def gather(paths: Iterable[Path], temporary: Path) -> tuple[list[File], Scratch]:
    """Every file of the study with its format, and the room that is left for decompressing more."""
    sizes: dict[Path, int] = {}
    for count, (path, size) in enumerate(_walk_all(paths), start=1):
        if count > limits.MAX_FILES:
            raise Refused(f"The study has more than {limits.MAX_FILES:,} files. Send only the series that matter.")
        sizes[path] = size
    total = sum(sizes.values())
    if total > limits.MAX_BYTES:
        raise Refused(
            f"The study is larger than {limits.in_words(limits.MAX_BYTES)}. Send only the series that matter."
        )
    room = min(limits.MAX_BYTES, limits.expansion_limit(total))
    scratch = Scratch(temporary.resolve(), files=limits.MAX_FILES, size=room)
    return list(_open(list(sizes), scratch, depth=0)), scratch


def is_clutter(name: str) -> bool:
    return name.startswith("._") or name.lower() in _CLUTTER


def _walk_all(paths: Iterable[Path]) -> Iterator[tuple[Path, int]]:
    for path in paths:
        if path.is_dir():
            yield from _walk(path)
        elif not path.is_file():
            raise Refused(f"There is no file or folder at {path}.")
        elif not is_clutter(path.name):
            yield path, path.stat().st_size


def _walk(folder: Path) -> Iterator[tuple[Path, int]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_clutter(entry.name):
                continue
            if entry.is_symlink():
                raise Refused("The folder holds a symbolic link, which could lead anywhere. Copy the files instead.")
            if entry.is_dir():
                yield from _walk(folder / entry.name)
            elif entry.is_file():
                yield folder / entry.name, entry.stat().st_size


def is_cd(paths: Iterable[Path]) -> bool:
    return any(path.name.upper() == "DICOMDIR" for path in paths)


def _open(paths: list[Path], scratch: Scratch, depth: int) -> Iterator[File]:
    on_cd = is_cd(paths)  # where the archives belong to the viewer program
    for file in (_identified(path, scratch) for path in paths):
        if file.format is not Format.ZIP or on_cd or file.path.suffix.lower() in WORKBOOKS:
            yield file
        elif depth == limits.MAX_NESTING:
            raise Refused("The zip archives are nested too deeply. Unpack them, and send the files.")
        else:
            yield from _open(scratch.unzip(file.path), scratch, depth + 1)


def _identified(path: Path, scratch: Scratch) -> File:
    with refusing_damage("A file of the study"):
        format, gzipped = identify(path)
        if gzipped and format is Format.DICOM:
            with open_plain(path) as packed:
                return File(scratch.store(iter(lambda: packed.read(2**20), b"")), format)
    is_readable = not gzipped or format in (*VOLUME_FORMATS, Format.UNKNOWN)
    return File(path, format if is_readable else Format.OTHER_ARCHIVE)
