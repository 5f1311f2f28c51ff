"""A site's dataset as training sees it: a manifest of prepared studies with their labels."""

import os
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from pydantic import TypeAdapter

from inference.files import write_atomically
from inference.scans import Weighting


class Split(StrEnum):
    TRAIN = "train"
    VALIDATION = "validation"  # picks the round to keep, and sets its calibration and thresholds
    TEST = "test"  # decides nothing, and gives the figures that are reported


@dataclass(frozen=True)
class Example:
    prepared: Path  # opens with `Prepared.load`, and is named by its content
    patient: str  # a pseudonym
    labels: tuple[str, ...]  # exactly one, any number for a multi-label task, or none for one that estimates age
    split: Split
    age: float | None = None  # years
    sex: str = ""  # "F", "M", or "" if unknown
    weighting: Weighting = Weighting.UNKNOWN
    slices: int = 1  # in the prepared study


_MANIFEST = TypeAdapter(list[Example])


def save_manifest(path: Path, examples: list[Example]) -> None:
    """Paths are stored relative to the manifest, so that an installation can be moved."""
    relative = [replace(one, prepared=Path(os.path.relpath(one.prepared, path.parent))) for one in examples]
    write_atomically(path, _MANIFEST.dump_json(relative))


def load_manifest(path: Path) -> list[Example]:
    return [replace(one, prepared=path.parent / one.prepared) for one in _MANIFEST.validate_json(path.read_bytes())]
