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

SCANS = (Format.DICOM, *VOLUME_FORMATS, Format.PICTURE, Format.ZIP)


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
    """DICOM files go by their study's UID. Any other scan is a study, and so is each file or folder of tables."""
    if kind is ScanKind.MEASURES:
        yield from map(_files_of, _entries(folder))
        return
    together: dict[str | Path, list[Path]] = defaultdict(list)
    for entry in _entries(folder):
        for file, format in _scans(entry).items():
            if format is Format.DICOM:
                together[_study_uid(file) or file.parent].append(file)
            elif format is Format.PICTURE and kind is ScanKind.BRAIN_T1:
                together[file.parent].append(file)  # its tasks take a stack, and no single slice
            else:
                yield _files_of(file)
    yield from together.values()


def _scans(entry: Path) -> dict[Path, Format]:
    """Pictures that come with DICOM or a volume are previews, and a CD's zips are its viewer's."""
    formats = {file: _format(file) for file in _files_of(entry)}
    indexes = {file for file in formats if file.name.upper() == "DICOMDIR"}
    scans = {file: format for file, format in formats.items() if format in SCANS and file not in indexes}
    if not scans:
        print(f"Passed over, as it holds no scan: {entry}", file=sys.stderr)
    has_previews = not {Format.DICOM, *VOLUME_FORMATS}.isdisjoint(scans.values())
    for file, format in list(scans.items()):
        if (format is Format.PICTURE and has_previews) or (format is Format.ZIP and indexes):
            print(f"Passed over, as a preview or a CD's viewer: {file}", file=sys.stderr)
            del scans[file]
    return scans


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
