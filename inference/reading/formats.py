"""Telling a file's format from its first bytes."""

import gzip
import io
import re
import struct
from enum import Enum, auto
from pathlib import Path

HEAD_BYTES = 544  # the longest header of a volume, NIfTI-2's

_GZIP = b"\x1f\x8b\x08"
_PICTURES = (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_OTHER_ARCHIVES = (b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\x07")
_MGH_TYPES = (0, 1, 3, 4, 10)
_PAIR = re.compile(r"(?P<stem>.+)\.(?P<half>hdr|img)(\.gz)?", re.IGNORECASE)


class Format(Enum):
    DICOM = auto()
    NIFTI1 = auto()
    NIFTI2 = auto()
    ANALYZE = auto()
    MGH = auto()
    PICTURE = auto()
    ZIP = auto()
    OTHER_ARCHIVE = auto()
    UNKNOWN = auto()


VOLUME_FORMATS = (Format.NIFTI1, Format.NIFTI2, Format.ANALYZE, Format.MGH)


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_GZIP)) == _GZIP


def open_plain(path: Path) -> io.BufferedIOBase:
    """The file's content, through gzip if it is compressed."""
    return gzip.GzipFile(path) if is_gzip(path) else path.open("rb")


def half_of_pair(path: Path) -> str:
    """Either "hdr", "img" or "". Only their names join the two files of a pair."""
    return match["half"].lower() if (match := _PAIR.fullmatch(path.name)) else ""


def other_half(path: Path, half: str) -> Path | None:
    stem = match["stem"] if (match := _PAIR.fullmatch(path.name)) else path.stem
    siblings = (path.with_name(f"{stem}.{ending}{gz}") for ending in (half, half.upper()) for gz in ("", ".gz"))
    return next((sibling for sibling in siblings if sibling.is_file()), None)


def identify(path: Path) -> tuple[Format, bool]:
    """The format of the file's content, and whether gzip wraps it."""
    if half_of_pair(path) == "img" and other_half(path, "hdr"):  # bare voxels, which can begin like anything
        return Format.UNKNOWN, False
    with path.open("rb", buffering=0) as file:
        head = file.read(HEAD_BYTES)
    if not head.startswith(_GZIP):
        return _format(head), False
    with gzip.open(path) as packed:
        return _format(packed.read(HEAD_BYTES)), True


def _format(head: bytes) -> Format:
    if head[128:132] == b"DICM":  # first, because a DICOM preamble may be a valid TIFF header
        return Format.DICOM
    if head.startswith(_PICTURES):
        return Format.PICTURE
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return Format.ZIP
    if head.startswith(_OTHER_ARCHIVES) or head[257:262] == b"ustar":
        return Format.OTHER_ARCHIVE
    if len(head) < 24:
        return Format.UNKNOWN
    header_size = {int.from_bytes(head[:4], "little"), int.from_bytes(head[:4], "big")}
    if 348 in header_size:
        return Format.NIFTI1 if head[344:347] in (b"n+1", b"ni1") else Format.ANALYZE
    if 540 in header_size and head[4:7] in (b"n+2", b"ni2"):
        return Format.NIFTI2
    version, *shape, voxel_type = struct.unpack_from(">6i", head)
    if version == 1 and min(shape) > 0 and voxel_type in _MGH_TYPES and not head.startswith(b"Bud1", 4):
        return Format.MGH
    return Format.DICOM if _starts_with_dicom_element(head) else Format.UNKNOWN


def _starts_with_dicom_element(head: bytes) -> bool:
    """With no preamble, a file opens with one of the first, short elements of the meta or identifying group."""
    if head.startswith(b"DICM\x02\0"):
        return True
    for order in "<>":
        group, element, length = struct.unpack_from(f"{order}HHL", head)
        if group in (2, 8) and element <= 0x20 and (head[4:6] in (b"UL", b"OB", b"UI", b"CS", b"DA") or length < 256):
            return True
    return False
