"""Which slices of a study are used. Axial slices come out face up, with the patient's right on the left."""

import math
from collections.abc import Sequence

import numpy as np
from nibabel.affines import apply_affine, from_matvec, voxel_sizes
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy.ndimage import binary_erosion

from inference.errors import Refused
from inference.preprocessing.alignment import ATLAS, Affine, align, atlas, pattern_of, resample
from inference.preprocessing.framing import Frame, Image, blur, outline, resize, shrink, solid
from inference.scans import Volume
from inference.slab import SLAB

SLAB_SHAPE = (SLAB.count, 256, 256)  # at 1 mm a pixel, as the OASIS slices are
_LEAST_LIKENESS = 0.25
_SURE_LIKENESS = 0.38
_LEAST_COVERED = 0.75  # of the slab; slices beyond the volume repeat its edge
_CROWN_AREA = 3000  # mm²: a smaller section through the top of a head is all scalp and skull
_STEM_AREA = 500  # mm²: a smaller one at the bottom is a stripped brain's stem
_BRAIN_HEIGHT = 165.0  # mm from the crown to below the cerebellum of a tall head
_COVER_STEP = 5.0  # mm, so that a 1 cm lesion is cut near its middle
_MOST_SLICES = 64  # of a folder, whose spacing is unknown


def slab_affine() -> Affine:
    """From (slice, row, column) of the slab to the atlas's millimetres."""
    middle = (SLAB_SHAPE[1] - 1) / 2
    return from_matvec(np.array([[0, 0, -1], [0, -1, 0], [SLAB.spacing, 0, 0]]), [middle, middle, SLAB.levels[0]])


def locate_slab(volume: Volume) -> Affine:
    """From (slice, row, column) of the slab to the volume's voxel indices."""
    alignment = align(pattern_of(volume.voxels, volume.affine), atlas()) if np.ptp(volume.voxels) else None
    if alignment is None or alignment.likeness < _LEAST_LIKENESS:
        raise Refused("The ventricles could not be located in this scan. Send a T1 series of the whole head.")
    to_voxels = np.linalg.inv(volume.affine) @ alignment.affine @ slab_affine()
    brain = np.mgrid[: SLAB.count, 58:199:20, 78:179:20].reshape(3, -1).T
    places = (apply_affine(to_voxels, brain) + 0.5) / volume.voxels.shape
    if ((places >= 0) & (places <= 1)).all(axis=1).mean() < _LEAST_COVERED:
        raise Refused("This scan does not cover the lateral ventricles. Send a T1 series of the whole head.")
    return to_voxels


def slab_of_volume(volume: Volume) -> list[Image]:
    """The slab, cut in the atlas's plane and at its size, whatever the head's tilt."""
    to_voxels = locate_slab(volume)
    # Dark beside the field of view, where a repeated edge would smear an ear across the slice.
    dark = np.percentile(volume.voxels[::4, ::4], 1)
    walled = np.pad(volume.voxels, ((1, 1), (1, 1), (0, 0)), constant_values=dark)
    return list(resample(walled, from_matvec(np.eye(3), [1, 1, 0]) @ to_voxels, SLAB_SHAPE, "nearest"))


def slab_levels(volume: Volume) -> list[int]:
    """The volume's own axial slices that lie within the slab's thickness of 24 mm around its middle."""
    middle = apply_affine(locate_slab(volume), (np.array(SLAB_SHAPE) - 1) / 2)[2]
    count = max(1, round(SLAB.count * SLAB.spacing / voxel_sizes(volume.affine)[2]))
    return sorted(np.argsort(np.abs(np.arange(volume.voxels.shape[2]) - middle))[:count].tolist())


def glance(image: Image) -> Image:
    """A slice's coarse pattern of light and dark, framed to the head, as a unit vector."""
    head = outline(image)
    small = resize(Frame.around(head, 0.9).cut(image) if head.any() else image, (56, 56))
    small = np.sqrt(small.clip(0))
    detail = (blur(small, 1) - blur(small, 4)).ravel()
    return detail / (np.linalg.norm(detail) + np.float32(1e-12))


def slab_of_slices(images: Sequence[Image]) -> Sequence[Image]:
    return images[slab_among(images)]


def slab_among(images: Sequence[Image]) -> slice:
    """All of them, or of a longer stack the run that looks most like the OASIS slices."""
    if len(images) <= SLAB.count:
        return slice(None)
    likeness = np.stack([glance(shrink(image)) for image in images]) @ load_file(ATLAS)["glance"]
    first = int(np.convolve(likeness, np.ones(SLAB.count), "valid").argmax())
    return slice(first, first + SLAB.count)


def axial_slice(volume: Volume, level: int) -> Image:
    """One of the volume's own slices, with square pixels."""
    image = volume.voxels[::-1, ::-1, level].T
    sizes = voxel_sizes(volume.affine)[1::-1]
    return shrink(resize(image, tuple(np.round(image.shape * sizes / min(*sizes, 1.0)).astype(int))))


def onto_voxels(mask: NDArray[np.bool_], volume: Volume) -> NDArray[np.bool_]:
    """The reverse of `axial_slice`, for a mask."""
    return resize(mask, volume.voxels.shape[1::-1]).T[::-1, ::-1] > 0.5


def cover_of_volume(volume: Volume) -> list[Image]:
    return [axial_slice(volume, level) for level in cover_levels(volume)]


def cover_levels(volume: Volume) -> list[int]:
    """Axial slices from the cerebellum up to the vertex."""
    *pixel, thickness = voxel_sizes(volume.affine)
    dark, bright = np.percentile(volume.voxels[::2, ::2], (2, 98))
    tissue = volume.voxels > dark + 0.12 * (bright - dark)

    def area(level: int) -> float:
        return solid(blur(tissue[:, :, level], 1) > 0.5, 0.2).sum() * np.prod(pixel)

    crown = next((level for level in reversed(range(tissue.shape[2])) if area(level) >= _CROWN_AREA), None)
    if crown is not None:
        bottom, top = _brain_extent(volume)
        depths = np.arange(0, _BRAIN_HEIGHT + 1, _COVER_STEP)
        steps = np.unique(min(crown, top) - np.round(depths / thickness).astype(int)).tolist()
        if levels := [level for level in steps if level >= max(bottom, 0) and area(level) >= _STEM_AREA]:
            return levels
    raise Refused("No head was found in this scan. Send a series that covers the whole brain.")


def _brain_extent(volume: Volume) -> tuple[int, int]:
    """The lowest and highest slice that may hold brain. Without them, a slice of bare scalp could pass for a tumor."""
    alignment = align(pattern_of(volume.voxels, volume.affine), atlas())
    if alignment.likeness < _SURE_LIKENESS:  # T2, or a large mass: rule nothing out
        return 0, volume.voxels.shape[2] - 1
    brain = np.argwhere(binary_erosion(atlas().weight == 1))
    levels = apply_affine(np.linalg.inv(volume.affine) @ alignment.affine @ atlas().affine, brain)[:, 2]
    return math.floor(levels.min()), round(levels.max())


def cover_of_slices(images: Sequence[Image]) -> Sequence[Image]:
    """All of them, or of a long stack an even selection."""
    count = min(len(images), _MOST_SLICES)
    return [images[index] for index in np.linspace(0, len(images) - 1, count).round().astype(int)]
