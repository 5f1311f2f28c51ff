"""The few small pictures of a scan that the check looks at, framed alike whatever the scanner and the export."""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np
from nibabel.affines import voxel_sizes
from numpy.typing import NDArray
from scipy import ndimage

from inference.scans import Slices, Volume

SIZE = 112  # pixels a side: 8 x 8 of DINOv2's patches

_WORKING_SIZE = 224  # pixels; larger images are shrunk to this before anything is measured
_THICK = 3.5  # mm; a cut across slices any thicker shows steps, not anatomy
_WHOLE_CUT = 100  # mm; a cut through a thinner slab shows a strip, not a head
_BRAIN_HEIGHT = 140  # mm from the top of the head
_HEAD_HEIGHT = 200  # mm; what lies lower is neck

Image = NDArray[np.float32]
View = NDArray[np.uint8]


class Plane(IntEnum):
    """The value is the axis of a `Volume` that the plane cuts across."""

    SAGITTAL = 0
    CORONAL = 1
    AXIAL = 2


@dataclass(frozen=True, eq=False)
class Subject:
    """The box of a volume that is not air."""

    voxels: Image  # (x, y, z)
    spacing: NDArray[np.float64]  # mm

    @property
    def extent(self) -> NDArray[np.float64]:
        return self.voxels.shape * self.spacing

    @property
    def planes(self) -> list[Plane]:
        """The planes in which this volume shows anatomy."""
        fit = (self.spacing <= _THICK) & (self.extent >= _WHOLE_CUT)
        whole = [plane for plane in Plane if np.delete(fit, plane).all()]
        return whole or [Plane(int(np.argmin(self.voxels.shape)))]

    def cut(self, plane: Plane, depth: float) -> Image:
        """A slice as it is usually displayed, with square pixels. `depth` runs from 0 to 1 across the brain."""
        height = _BRAIN_HEIGHT if plane is Plane.AXIAL else _HEAD_HEIGHT
        upper = self.voxels[:, :, ::-1][:, :, : max(1, round(height / self.spacing[2]))]
        image = np.moveaxis(upper, plane, 0)[int(depth * upper.shape[plane])].T
        millimetres = image.shape[::-1] * np.delete(self.spacing, plane)
        width, rows = np.ceil(millimetres * _WORKING_SIZE / millimetres.max()).astype(int)
        return _resize((image[::-1] if plane is Plane.AXIAL else image)[:, ::-1], width, rows)


def find_subject(volume: Volume) -> Subject:
    spacing = voxel_sizes(volume.affine)
    steps = [-(-length // 96) for length in volume.voxels.shape]
    coarse = _stretch(volume.voxels[:: steps[0], :: steps[1], :: steps[2]])
    box = _box(ndimage.uniform_filter(coarse, 3) > 0.1)
    fine = tuple(slice(side.start * step, side.stop * step) for side, step in zip(box, steps, strict=True))
    return Subject(volume.voxels[fine], spacing)


def subject_views(subject: Subject) -> dict[Plane, list[View]]:
    depths = (0.3, 0.4, 0.5, 0.6, 0.7) if len(subject.planes) == 1 else (0.35, 0.48, 0.6)
    return {plane: [frame(subject.cut(plane, depth)) for depth in depths] for plane in subject.planes}


def slice_views(scan: Slices) -> list[View]:
    """Up to three slices from the middle of the stack: its ends may hold only scalp, neck or air."""
    chosen = sorted({int(depth * len(scan.images)) for depth in (0.35, 0.5, 0.65)})
    return [frame(scan.images[index]) for index in chosen]


def frame(image: Image) -> View:
    """Cut away borders, air and lettering, fill the square, and even out the exposure."""
    image = _stretch(_resize(image, *np.minimum(image.shape[::-1], _WORKING_SIZE)))
    image = _stretch(image[_span(image.std(axis=1) > 0.01), _span(image.std(axis=0) > 0.01)])
    image = _stretch(_resize(image[_box(ndimage.uniform_filter(image, 5) > 0.1)], SIZE, SIZE))
    middle = np.median(image[SIZE // 4 : -SIZE // 4, SIZE // 4 : -SIZE // 4]).clip(0.05, 0.95)
    gamma = np.clip(np.log(0.5) / np.log(middle), 0.5, 1.5)
    return (image**gamma * 255).round().astype(np.uint8)


def _resize(image: Image, width: int, height: int) -> Image:
    shrinks = width <= image.shape[1] and height <= image.shape[0]
    resized = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    return np.asarray(resized, np.float32)


def _stretch(values: Image) -> Image:
    low, high = np.percentile(values, (1, 99.5))
    return ((values - low) / (high - low or 1)).clip(0, 1).astype(np.float32)


def _span(kept: NDArray[np.bool_]) -> slice:
    """From the first to the last true element; everything, if none is true."""
    return slice(int(kept.argmax()), len(kept) - int(kept[::-1].argmax()))


def _box(bright: NDArray[np.bool_]) -> tuple[slice, ...]:
    """The box around the large connected parts, which leaves out specks and lettering."""
    parts, _ = ndimage.label(bright)
    sizes = np.bincount(parts.ravel())
    sizes[0] = 0
    large = (sizes >= 0.1 * sizes.max())[parts]
    axes = range(large.ndim)
    return tuple(_span(large.any(axis=tuple(other for other in axes if other != axis))) for axis in axes)
