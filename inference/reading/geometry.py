"""Bringing any stored order of axes to the one that the rest of the product expects."""

import cv2
import numpy as np
from nibabel.affines import voxel_sizes
from nibabel.orientations import inv_ornt_aff, io_orientation
from numpy.typing import NDArray

from inference.reading.candidates import Grid
from inference.scans import Volume, Weighting

_MAX_ASPECT = 8  # no detector's pixels are more oblong, so a tag that says so is wrong


def is_sound(affine: NDArray[np.float64]) -> bool:
    """Whether an affine has three finite axes that point in clearly different directions."""
    if not np.isfinite(affine).all():
        return False
    return bool(abs(np.linalg.det(affine[:3, :3])) > 0.3 * voxel_sizes(affine).prod())


def grid_of(affine: NDArray[np.float64], shape: tuple[int, ...]) -> Grid:
    order = np.argsort(io_orientation(affine)[:, 0])
    spacing = voxel_sizes(affine)
    return Grid(tuple(spacing[order].tolist()), tuple((spacing * shape)[order].tolist()))


def empty_volume(
    stored_affine: NDArray[np.float64], shape: tuple[int, ...], weighting: Weighting
) -> tuple[Volume, NDArray[np.float32]]:
    """A canonical volume, and a view of it with the axes as stored, to fill. Reorienting thus copies nothing."""
    orientation = io_orientation(stored_affine)
    memory = np.empty(shape, np.float32, order="F")
    voxels = memory.transpose(np.argsort(orientation[:, 0]))
    affine = stored_affine @ inv_ornt_aff(orientation, shape)
    stored = np.flip(memory, tuple(np.flatnonzero(orientation[:, 1] < 0)))
    return Volume(voxels, affine, stored_affine, weighting), stored


def upright(image: NDArray[np.float32], down: NDArray[np.float64], across: NDArray[np.float64]) -> NDArray[np.float32]:
    """A slice as radiologists view it, given the RAS directions of its rows' and columns' indices.

    The top of the head is up, or else the face. The patient's right is on the left, or else the face.
    """
    affine = np.eye(4)
    affine[:3, :3] = np.column_stack([down, across, np.cross(down, across)])
    orientation = io_orientation(affine)[:2]
    image = np.flip(image, tuple(np.flatnonzero(orientation[:, 1] > 0)))
    return np.ascontiguousarray(image if orientation[0, 0] > orientation[1, 0] else image.T)


def with_square_pixels(image: NDArray[np.float32], height: float, width: float) -> NDArray[np.float32]:
    """Stretch an image whose pixels have this height and width. Sizes that make no sense are ignored."""
    if min(height, width) <= 0 or not 1.01 < max(height, width) / min(height, width) <= _MAX_ASPECT:
        return image
    side = np.sqrt(height * width)  # keeps the number of pixels
    stretched = cv2.resize(np.ascontiguousarray(image), None, fx=width / side, fy=height / side)
    return np.asarray(stretched, np.float32).clip(0, 1)
