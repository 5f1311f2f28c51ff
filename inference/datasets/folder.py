"""The files of a dataset, and finding the study that a table's cell names among them."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath

from inference.datasets.listing import Cause, Entry, Skipped
from inference.errors import Refused
from inference.files import has_overlong_name, path_inside
from inference.limits import MAX_DATASET_FILES
from inference.reading.files import is_clutter
from inference.tables.reading import SUFFIXES

_PAPERWORK = {*SUFFIXES, ".txt", ".md", ".json", ".pdf"}
_PAIRS = {".hdr": ".img", ".img": ".hdr"}  # Analyze keeps a scan in two files


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def files(self) -> list[Path]:
        found: list[Path] = []
        for parent, folders, names in os.walk(self.root):
            folders[:] = sorted(name for name in folders if _is_wanted(name))
            found += (Path(parent, name) for name in sorted(names) if _is_wanted(name))
            if len(found) > MAX_DATASET_FILES:
                raise Refused(f"The folder has more than {MAX_DATASET_FILES:,} files. Import it in parts.")
        return found

    @cached_property
    def folders(self) -> list[Path]:
        """Those below the root that hold a file, however deep."""
        parents = {file.parent for file in self.files}
        return sorted({self.root / above for one in parents for above in _lineage(one.relative_to(self.root))})

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def find(self, cell: str, beside: Path) -> Path:
        """The file or folder that a table in `beside` means, or a LookupError with the reason.

        Letter case, the extension and the folders above may be left out, and another computer's may be added.
        """
        if (exact := path_inside(cell)) and not has_overlong_name(exact) and (beside / exact).exists():
            return beside / exact
        typed = PureWindowsPath(_folded(cell))
        wanted = typed.parts[bool(typed.anchor) :]
        found = [
            path
            for path, above in self._by_name.get(typed.name, ())
            if _ends_with(above, wanted[:-1])
            or (typed.anchor and _ends_with(wanted[:-1], above[self._depth(beside) :]))
        ]
        found = [path for path in found if path.suffix.lower() != ".hdr"] or found
        if len(found) > 1:
            raise LookupError(f"It could be {self.name_of(found[0])} or {self.name_of(found[1])}. Give its whole path.")
        if not found:
            raise LookupError("It is not among the files.")
        return found[0]

    def unmatched(self, entries: Iterable[Entry], reason: str) -> list[Skipped]:
        """The files that are no part of these studies."""
        used = {path for entry in entries for path in entry.paths}
        covered = {one for one in self.folders if one in used or not used.isdisjoint(one.parents)}
        return [
            Skipped(0, self.name_of(file), Cause.UNMATCHED_FILE, reason)
            for file in self.files
            if file not in used and file.parent not in covered and not is_paperwork(file)
        ]

    def _depth(self, folder: Path) -> int:
        return len(folder.relative_to(self.root).parts)

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[Path, tuple[str, ...]]]]:
        """Each path with the folders above it, under its name with and without the extension."""
        index = defaultdict(list)
        for path in (*self.folders, *(file for file in self.files if not is_paperwork(file))):
            *above, name = PurePosixPath(_folded(self.name_of(path))).parts
            for key in {name, re.sub(r"\.[a-z]+(\.gz)?$", "", name)}:
                index[key].append((path, tuple(above)))
        return index


def is_paperwork(file: Path) -> bool:
    return file.suffix.lower() in _PAPERWORK or file.name.upper() in {"README", "LICENSE", "CHANGES"}


def with_companion(path: Path) -> tuple[Path, ...]:
    other = path.with_suffix(_PAIRS.get(path.suffix, path.suffix))
    return tuple(sorted({path, other})) if other != path and other.exists() else (path,)


def _is_wanted(name: str) -> bool:
    return not is_clutter(name) and not name.startswith((".", "~$"))  # Excel marks an open workbook with ~$


def _lineage(path: Path) -> list[Path]:
    return [path, *path.parents][:-1]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _ends_with(parts: tuple[str, ...], end: tuple[str, ...]) -> bool:
    return not end or parts[-len(end) :] == end
