"""Which of a folder's files make up each study."""

import gzip
import sys
import warnings
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path

import pydicom
from natsort import natsorted

from inference.errors import Refused
from inference.reading.files import is_clutter
from inference.reading.formats import VOLUME_FORMATS, Format, half_of_pair, identify, open_plain, other_half
from inference.scans import ScanKind

STAND_ALONE = (*VOLUME_FORMATS, Format.PICTURE, Format.ZIP)


@dataclass(frozen=True)
class LocalStudy:
    files: tuple[Path, ...]

    @property
    def path(self) -> Path:
        """The file, or the folder that holds all of the files."""
        return Path(commonpath(self.files))


def find_studies(paths: Sequence[Path], kind: ScanKind, *, whole: bool) -> list[LocalStudy]:
    studies: list[LocalStudy] = []
    for path in paths:
        if not path.exists():
            raise Refused(f"There is no {path}.")
        groups = [_files_of(path)] if whole or path.is_file() else list(_in_folder(path, kind))
        if not any(groups):
            raise Refused(f"{path} holds no study.")
        studies += [LocalStudy(tuple(files)) for files in groups if files]
    return list(dict.fromkeys(studies))


def _in_folder(folder: Path, kind: ScanKind) -> Iterator[list[Path]]:
    """DICOM files go by their study's UID. Of the rest, each file and each folder is a study."""
    dicom: dict[str, list[Path]] = defaultdict(list)
    slices = []
    for entry in _entries(folder):
        formats = {file: _format(file) for file in _files_of(entry)}
        if Format.DICOM in formats.values():
            for file in formats:
                if formats[file] is Format.DICOM and file.name.upper() != "DICOMDIR":
                    dicom[_study_uid(file) or str(file.parent)].append(file)
        elif kind is ScanKind.BRAIN_T1 and formats.get(entry) is Format.PICTURE:
            slices.append(entry)  # its tasks take a stack, and no single slice
        elif kind is ScanKind.MEASURES or any(format in STAND_ALONE for format in formats.values()):
            yield list(formats)
        else:
            print(f"Passed over, as it holds no scan: {entry}", file=sys.stderr)
    yield from (slices, *dicom.values())


def _entries(folder: Path) -> list[Path]:
    return natsorted(entry for entry in folder.iterdir() if not is_clutter(entry.name))


def _files_of(path: Path) -> list[Path]:
    if path.is_dir():
        return [file for entry in _entries(path) for file in (_files_of(entry) if entry.is_dir() else [entry])]
    halves = [other_half(path, half) for half in ("hdr", "img")] if half_of_pair(path) else []
    return [half for half in halves if half] or [path]


def _format(file: Path) -> Format:
    try:
        return identify(file)[0]
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return Format.ZIP  # sent as it is, so that its refusal is in the results


def _study_uid(file: Path) -> str:
    try:
        with open_plain(file) as plain, warnings.catch_warnings(action="ignore"):
            tags = pydicom.dcmread(plain, force=True, stop_before_pixels=True, specific_tags=["StudyInstanceUID"])
            return str(tags.get("StudyInstanceUID") or "")
    except Exception:  # a damaged file makes pydicom raise nearly anything, and the site will name the damage
        return ""
