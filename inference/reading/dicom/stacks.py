"""Putting parallel slices in order by their positions, and stacking them into a volume."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from inference.errors import Refused
from inference.reading.dicom.display import displayed, is_inverted, scanner_values
from inference.reading.dicom.frames import Frame
from inference.reading.geometry import empty_volume, is_sound, upright
from inference.scans import Slices, Volume, Weighting

USUAL_FIELD_OF_VIEW = 240  # mm, for a head

_TO_RAS = np.array([-1.0, -1.0, 1.0])  # DICOM's axes point left, posterior and superior
_SAME_PLACE = 0.02  # mm
_STEP_TOLERANCE = 0.05  # of a step
_ROUNDING = 0.11  # mm: some scanners write positions to a tenth
_THREADS = min(os.cpu_count() or 1, 8)


@dataclass(frozen=True, eq=False)
class Stack:
    """Frames in order along their normal, one at each position. Vectors are in RAS."""

    frames: tuple[Frame, ...]
    positions: NDArray[np.float64]  # (frames, 3)
    across: NDArray[np.float64]  # a unit vector along a row
    down: NDArray[np.float64]

    @property
    def shape(self) -> tuple[int, int, int]:
        rows, columns = self.frames[0].shape
        return columns, rows, len(self.frames)

    @property
    def pixel_spacing(self) -> tuple[float, ...]:
        """Between rows and between columns, or nothing if it is absent or 0."""
        spacing = self.frames[0].tags.numbers("PixelSpacing")
        return spacing if len(spacing) == 2 and min(spacing) > 0 else ()

    def affine(self) -> NDArray[np.float64] | None:
        """None if the positions span no volume. The step comes from them, so a tilt becomes a shear."""
        spacing = self.pixel_spacing or (USUAL_FIELD_OF_VIEW / max(self.shape[:2]),) * 2
        step = (self.positions[-1] - self.positions[0]) / (len(self.frames) - 1)
        affine = np.eye(4)
        affine[:3] = np.column_stack([self.across * spacing[1], self.down * spacing[0], step, self.positions[0]])
        return affine if is_sound(affine) else None

    def spacing_problem(self) -> str:
        steps = np.diff(self.positions, axis=0)
        lengths = np.linalg.norm(steps, axis=1)
        usual = int(np.argsort(lengths)[(len(lengths) - 1) // 2])
        step = lengths[usual]
        if missing := int((lengths / step - 1).round().clip(0).sum()):
            return (
                f"Slices are missing from the series: about {missing} of {len(self.frames) + missing}, leaving a gap "
                f"of {lengths.max():.1f} mm where the step is {step:.1f} mm. Send the complete series."
            )
        if np.abs(steps - steps[usual]).max() > _STEP_TOLERANCE * step + _ROUNDING:
            return "The series' slices are not evenly spaced along one line. Send a series that is a single stack."
        return ""


def orientation_of(frame: Frame) -> tuple[float, ...]:
    """The six direction cosines, or none if the frame does not say where it lies."""
    cosines = frame.tags.numbers("ImageOrientationPatient")
    if len(cosines) != 6 or len(frame.tags.numbers("ImagePositionPatient")) != 3:
        return ()
    ax, ay, az, bx, by, bz = cosines
    errors = (ax * ax + ay * ay + az * az - 1, bx * bx + by * by + bz * bz - 1, ax * bx + ay * by + az * bz)
    return cosines if max(map(abs, errors)) < 0.05 else ()


def stack_of(frames: Sequence[Frame]) -> Stack:
    """Order frames that share an orientation. A repeated position must repeat the pixels too, and is then dropped."""
    across, down = (axis / np.linalg.norm(axis) * _TO_RAS for axis in np.reshape(orientation_of(frames[0]), (2, 3)))
    positions = np.array([frame.tags.numbers("ImagePositionPatient") for frame in frames]) * _TO_RAS
    heights = positions @ np.cross(across, down)
    order = np.argsort(heights, kind="stable")
    places = np.split(order, np.flatnonzero(np.diff(heights[order]) > _SAME_PLACE) + 1)
    for first, *repeats in (place for place in places if len(place) > 1):
        pixels = scanner_values(frames[first])
        if not all(np.array_equal(pixels, scanner_values(frames[repeat])) for repeat in repeats):
            raise Refused(
                f"It has different images at the same position: up to {max(map(len, places))} time points or repeats "
                f"at {len(places)} position(s). Send a series that is one anatomical volume."
            )
    kept = [place[0] for place in places]
    return Stack(tuple(frames[index] for index in kept), positions[kept], across, down)


def load_volume(stack: Stack, affine: NDArray[np.float64], weighting: Weighting) -> Volume:
    volume, stored = empty_volume(affine, stack.shape, weighting)

    def fill(share: int) -> None:
        with np.errstate(all="ignore"):
            for index in range(share, len(stack.frames), _THREADS):
                stored.T[index] = scanner_values(stack.frames[index])

    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(fill, range(_THREADS)))
    if is_inverted(stack.frames[0].tags):
        np.subtract(np.nanmax(stored), stored, out=stored)
    return volume


def load_slices(stack: Stack) -> Slices:
    """In the order of a canonical volume: toward the right, the front or the top."""
    normal = np.cross(stack.across, stack.down)
    frames = stack.frames if normal[np.abs(normal).argmax()] > 0 else stack.frames[::-1]
    return Slices(tuple(upright(displayed(frame), stack.down, stack.across) for frame in frames))


def load_unplaced(frames: Sequence[Frame]) -> Slices:
    return Slices(tuple(map(displayed, frames)))
