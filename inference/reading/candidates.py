"""A series as its headers describe it: all that is needed to choose one, with no pixel decoded."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from inference import limits
from inference.scans import Patient, Scan, Weighting

FEW_SLICES = 8  # up to this many are taken one by one, and more must form a volume
_MIN_SIDE = 32  # pixels


class Form(Enum):
    VOLUME = auto()
    SLICES = auto()  # too few for a volume, or with no positions
    FILM = auto()
    PICTURES = auto()  # nothing is known but the pixels


class View(Enum):
    PA = auto()
    AP = auto()
    UNKNOWN = auto()
    OTHER = auto()  # lateral, oblique or decubitus


@dataclass(frozen=True)
class Grid:
    """In millimetres, along the axes nearest to left-right, back-front and bottom-top."""

    spacing: tuple[float, ...]
    extent: tuple[float, ...]


@dataclass(frozen=True)
class Candidate:
    id: str
    description: str
    images: int
    form: Form = Form.PICTURES
    load: Callable[[], Scan] | None = None  # None only where there is a problem or damage
    problem: str = ""  # why no task would want it
    damage: str = ""  # why it cannot be read, though a task may want it
    warnings: tuple[str, ...] = ()  # shown if it is used
    modality: str = ""
    regions: frozenset[str] = frozenset()  # the parts of the body that its tags name
    view: View = View.UNKNOWN
    weighting: Weighting = Weighting.UNKNOWN  # for a file without tags, what its name suggests
    grid: Grid | None = None
    original: bool = True  # not a reformat, nor a detector's raw data
    date: str = ""  # of its study, YYYYMMDD
    number: int = 0  # of its series
    instance: float = 0  # of a film, within its series
    patient: Patient | None = None  # None for a format that has no tags


def size_problem(rows: int, columns: int, images: int) -> str:
    if rows * columns > limits.MAX_PIXELS or math.prod((rows, columns, images)) > limits.MAX_VOXELS:
        size = f"{columns:,} x {rows:,}" + (f" x {images:,}" if images > 1 else "")
        return f"Its header claims {size} pixels, which is too large. Export it again at its original size."
    if images > limits.MAX_SLICES:
        return f"It has {images:,} slices, and a scan may have {limits.MAX_SLICES:,}. Send one series."
    if min(rows, columns) < _MIN_SIDE:
        return f"At {columns} x {rows} pixels it is too small to analyse. Export it at its original size."
    return ""


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def file_fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return fingerprint(hashlib.file_digest(file, "sha256").digest())


def printable(text: str) -> str:
    """Text from a file or its name, made safe for a terminal, a database and a table cell."""
    return "".join(letter if letter.isprintable() else "?" for letter in text[:128])
