"""The atlas that volumes are aligned to: the whole heads, moved into the space of the OASIS slices and averaged."""

from pathlib import Path

import numpy as np
from nibabel.affines import from_matvec
from numpy.typing import NDArray
from scipy import ndimage

from inference.preprocessing.alignment import STEP, Pattern, align, pattern_of, resample
from inference.preprocessing.slicing import SLAB_SHAPE, glance, slab_affine
from inference.preprocessing.tuning.references import Head, read_gray, split_rows

_SHAPE = (45, 55, 49)
_GRID = from_matvec(np.eye(3) * STEP, STEP * np.array([-22, -27, -27]))
_SKULL = 7.0  # mm around the brain that count: the dark band that is there in every weighting, and after stripping


def mean_slab(data: Path) -> NDArray[np.float32]:
    folders = split_rows(data / "oasis1/labels.csv", "train")["file"]
    total = np.zeros(SLAB_SHAPE, np.float32)
    for folder in folders:
        total += [read_gray(file) for file in sorted((data / "oasis1" / folder).iterdir())]
    return total / np.float32(len(folders))


def build_atlas(slab: NDArray[np.float32], heads: list[Head]) -> dict[str, NDArray]:
    oasis = _moved(pattern_of(slab, slab_affine()), np.eye(4))
    # Only the slab's middle tells its level: scalp and skull look the same a few centimetres higher.
    x, y, _ = np.indices(_SHAPE) * STEP + _GRID[:3, 3, None, None, None]
    middle = Pattern(oasis.contrast, oasis.weight * (np.hypot(x / 60, y / 80) < 1), _GRID)
    patterns = [oasis]
    brains: list[NDArray[np.float32]] = []
    for head in heads:
        pattern = pattern_of(head.voxels, head.affine)
        to_head = align(pattern, _mean(patterns, brains) if brains else middle).affine
        patterns.append(_moved(pattern, to_head))
        brains.append(resample(head.brain, np.linalg.inv(head.affine) @ to_head @ _GRID, _SHAPE))
    atlas = _mean(patterns, brains)
    return {
        "contrast": atlas.contrast.astype(np.float16),
        "weight": atlas.weight.astype(np.float16),
        "affine": atlas.affine,
        "glance": np.mean([glance(image) for image in slab], axis=0).astype(np.float16),
    }


def _mean(patterns: list[Pattern], brains: list[NDArray[np.float32]]) -> Pattern:
    """Averaged with its mirror image too."""
    known = np.sum([pattern.weight for pattern in patterns], axis=0)
    contrast = np.sum([pattern.contrast for pattern in patterns], axis=0) / np.maximum(known, 1)
    brain = np.mean(brains, axis=0)
    distance = ndimage.distance_transform_edt(brain + brain[::-1] < 1, STEP)
    weight = (1 + (_SKULL - distance) / STEP).clip(0, 1).astype(np.float32)
    return Pattern((contrast + contrast[::-1]) / 2, weight, _GRID)


def _moved(pattern: Pattern, to_pattern: NDArray[np.float64]) -> Pattern:
    to_voxels = np.linalg.inv(pattern.affine) @ to_pattern @ _GRID
    return Pattern(resample(pattern.contrast, to_voxels, _SHAPE), resample(pattern.weight, to_voxels, _SHAPE), _GRID)
