"""What a study is once it has been read. The web process imports this, so it needs no torch."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray


class ScanKind(StrEnum):
    """What a task needs to be given. It decides the series, the input check and the preprocessing."""

    BRAIN_T1 = "brain-t1"
    BRAIN_MRI = "brain-mri"
    CHEST_FILM = "chest-film"
    PHANTOM = "phantom"
    MEASURES = "measures"  # a table of what FreeSurfer measured in a scan


class Weighting(StrEnum):
    T1 = "T1"
    T1_CONTRAST = "post-contrast T1"
    T2 = "T2"
    FLAIR = "FLAIR"
    PD = "proton density"
    UNKNOWN = "unknown"


@dataclass(frozen=True, eq=False)
class Volume:
    """A scan with geometry, with its axes swapped and flipped to the nearest of right, anterior, superior."""

    voxels: NDArray[np.float32]  # (x, y, z), in the scanner's units
    affine: NDArray[np.float64]  # voxel index to RAS millimetres
    stored_affine: NDArray[np.float64]  # the same, for the axes as the input stored them
    weighting: Weighting = Weighting.UNKNOWN  # from tags alone


@dataclass(frozen=True, eq=False)
class Slices:
    """A scan without geometry: one film, one slice, or a folder of slice images in their natural order."""

    images: tuple[NDArray[np.float32], ...]  # each (rows, columns), as displayed, 0 (black) to 1 (white)


Scan = Volume | Slices


@dataclass(frozen=True)
class Patient:
    id: str = ""
    name: str = ""
    age: float | None = None  # years
    sex: str = ""  # "F", "M", or "" if unknown


@dataclass(frozen=True)
class Series:
    """One candidate scan in a study, and why it was used or skipped."""

    id: str  # the same whenever these files are read, whatever their order
    description: str
    modality: str
    images: int
    used: bool
    usable: bool  # whether a clinician may choose it in place of the one used
    reason: str


@dataclass(frozen=True, eq=False)
class Study:
    scan: Scan
    patient: Patient
    series: tuple[Series, ...]
    warnings: tuple[str, ...]
    measures: dict[str, float] = field(default_factory=dict)  # by name; a table task has these, and no images
