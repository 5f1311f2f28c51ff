"""Images with the masks to learn from: published ones for the brain, and ones derived by rule for head and chest."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import nibabel
import numpy as np
import pandas as pd
from nibabel.affines import voxel_sizes
from numpy.typing import NDArray
from scipy import ndimage

from inference.preprocessing.framing import Image, Mask, blur, disk, outline, resize
from inference.preprocessing.trimming import close_sulci
from inference.scans import Volume

HEADS = ("colin27", "robexatlas")
_FILM = 64  # pixels a side at which films are aligned

# The rib cage with a margin, on the mean film: the image's left half, from the neck down, in fractions of a side.
_HALF_CHEST = np.array(
    [(0.42, 0.03), (0.3, 0.05), (0.19, 0.13), (0.11, 0.27), (0.065, 0.45), (0.04, 0.7), (0.05, 0.86), (0.13, 0.92)]
)


@dataclass(frozen=True, eq=False)
class Reference:
    image: Image
    mask: Mask


@dataclass(frozen=True, eq=False)
class Head:
    voxels: NDArray[np.float32]
    brain: NDArray[np.float32]  # 0 or 1
    affine: NDArray[np.float64]

    @property
    def volume(self) -> Volume:
        return Volume(self.voxels, self.affine, self.affine)

    def dice(self, found: nibabel.Nifti1Image) -> float:
        """Over the axial slices in which a mask of this head is not empty."""
        mask = nibabel.as_closest_canonical(found).get_fdata() > 0
        levels = mask.any(axis=(0, 1))
        return dice(mask[:, :, levels], self.brain[:, :, levels] > 0)


def dice(mask: Mask, other: Mask) -> float:
    return float(2 * (mask & other).sum() / (mask.sum() + other.sum()))


def read_gray(path: Path) -> Image:
    return np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE), np.float32) / np.float32(255)


def split_rows(table: Path, split: str) -> pd.DataFrame:
    rows = pd.read_csv(table)
    return rows[rows["split"] == split]


def oasis_slices(data: Path, split: str) -> list[Reference]:
    folder = data / "brain-masks/oasis1"
    rows = split_rows(folder / "index.csv", split)
    return [Reference(read_gray(folder / r.file), read_gray(folder / r.mask) > 0.5) for r in rows.itertuples()]


def whole_head(data: Path, name: str) -> Head:
    scan, mask = (
        nibabel.as_closest_canonical(nibabel.Nifti1Image.from_filename(data / f"brain-masks/volumes/{name}_{part}"))
        for part in ("t1.nii.gz", "mask.nii.gz")
    )
    closed = ndimage.binary_fill_holes(close_sulci(mask.get_fdata() > 0, voxel_sizes(scan.affine)))
    return Head(scan.get_fdata(dtype=np.float32), closed.astype(np.float32), scan.affine)


def _training_images(folder: Path, count: int) -> list[Image]:
    patients = split_rows(folder / "labels.csv", "train").drop_duplicates("patient")
    return [read_gray(folder / file) for file in patients.sample(frac=1, random_state=0)["file"][:count]]


def head_by_rule(image: Image) -> Mask:
    """The outline, with whatever it encloses along both rows and columns: sinuses and dark bone are head too."""
    rough = outline(np.minimum(image, 1.3 * np.percentile(image, 85)))
    enclosed = np.ones_like(rough)
    for axis in (0, 1):
        enclosed &= (rough.cumsum(axis) > 0) & np.flip(np.flip(rough, axis).cumsum(axis) > 0, axis)
    return cv2.dilate(enclosed.astype(np.uint8), disk(1)) > 0


def head_slices(data: Path) -> list[Reference]:
    """Slices of the tumor sets on which the rule can be trusted: those with a dark, empty surround."""
    references = []
    for image in _training_images(data / "br35h", 500) + _training_images(data / "tumor-types", 900):
        mask = head_by_rule(image)
        corners = mask[[3, 3, -4, -4], [3, -4, 3, -4]]
        if 0.15 < mask.mean() < 0.88 and not corners[:2].any() and np.percentile(image[~mask], 99) < 0.15:
            references.append(Reference(image, mask))
    return references


def chest_films(data: Path) -> list[Reference]:
    """Films aligned to their mean, with one outline carried back to each. Unlike a threshold, it keeps a white lung."""
    films = _training_images(data / "nih-cxr", 1200)
    patterns = [blur(small, 1) - blur(small, 8) for small in (resize(film, (_FILM, _FILM)) for film in films)]
    mean = np.mean(patterns, axis=0)
    corners = np.concatenate([_HALF_CHEST, (1, 0) + (-1, 1) * _HALF_CHEST[::-1]])
    inner = slice(4, _FILM - 4)  # borders and lettering must not steer the alignment
    references = []
    for film, pattern in zip(films, patterns, strict=True):
        start = np.array([[1, 0, inner.start], [0, 1, inner.start]], np.float32)
        try:
            likeness, warp = cv2.findTransformECC(mean[inner, inner], pattern, start, cv2.MOTION_AFFINE)
        except cv2.error:  # no convergence
            continue
        stretches = np.linalg.svd(warp[:, :2], compute_uv=False)
        if likeness > 0.7 and stretches[0] < 1.4 * stretches[1]:
            points = ((corners * _FILM - inner.start) @ warp[:, :2].T + warp[:, 2]) * len(film) / _FILM
            field = cv2.fillPoly(np.zeros(film.shape, np.uint8), [points.round().astype(np.int32)], (1,))
            references.append(Reference(film, (field > 0) & head_by_rule(film)))
    return references
