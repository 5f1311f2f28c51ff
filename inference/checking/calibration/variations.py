"""What other scanners, patients and exports do to a scan without changing what it is a scan of."""

from dataclasses import replace

import cv2
import numpy as np
from nibabel.affines import voxel_sizes
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from inference.checking.views import Image, Plane
from inference.scans import Volume

Mask = NDArray[np.bool_]


def vary_slice(image: Image, random: Generator) -> Image:
    image = _tilt(image / np.percentile(image, 99.5), random.normal(0, 7))[:, :: random.choice((1, -1))]
    image = (image * np.exp(smooth_field(image.shape, 3, random) * random.uniform(0, 0.3))) ** random.uniform(0.7, 1.4)
    if random.random() < 0.15:  # an average of many heads
        image = ndimage.gaussian_filter(image, random.uniform(1, 3))
    noise = random.normal(0, random.exponential(0.02), (2, *image.shape))
    image = np.hypot(image + noise[0], noise[1])
    if random.random() < 0.04:  # MP2RAGE fills the air with noise
        image = np.where(ndimage.gaussian_filter(image, 1.5) < 0.1, random.random(image.shape), image)
    if random.random() < 0.4:
        image = coarsen(image, random.uniform(0.3, 0.8), random)
    image = (image * random.uniform(0.8, 1.25)).clip(0, 1).astype(np.float32)
    return _annotate(image, random) if random.random() < 0.2 else image


def vary_film(image: Image, random: Generator) -> Image:
    top, bottom, left, right = (random.uniform(0, 0.09, 4) * len(image)).astype(int) + 1
    image = _tilt(image, random.normal(0, 3))[top:-bottom, left:-right] ** random.uniform(0.6, 2)
    if random.random() < 0.6:  # vendors even out contrast and sharpen edges, each in its own way
        evened = cv2.createCLAHE(random.uniform(0.5, 3), (4, 4)).apply((image * 255).astype(np.uint8)) / 255
        image = evened + random.uniform(0, 1.2) * (evened - ndimage.gaussian_filter(evened, random.uniform(1, 8)))
    image = (image + random.normal(0, random.exponential(0.008), image.shape)).clip(0, 1).astype(np.float32)
    image = image[:, ::-1] if random.random() < 0.15 else image
    return _annotate(image, random) if random.random() < 0.4 else image


def reweight(t1: Image, brain: Mask, random: Generator) -> Image:
    """T2, FLAIR or proton density, imitated by giving each tissue of a T1 its brightness there."""
    levels = random.choice([(1, 0.95, 0.5, 0.3, 0.3), (0.05, 0.15, 0.7, 0.5, 0.5), (0.75, 0.8, 0.8, 0.62, 0.6)])
    scalp = t1 / np.percentile(t1, 99.5) * random.uniform(0.3, 1)
    return np.where(brain, by_tissue(t1, brain, levels + random.normal(0, 0.03, 5)), scalp).astype(np.float32)


def by_tissue(t1: Image, brain: Mask, levels: NDArray[np.float64]) -> Image:
    """Repaint a T1 with the five levels given for CSF, its edge, gray matter, white matter and fat."""
    return np.interp(t1 / np.percentile(t1[brain], 85), (0.2, 0.35, 0.68, 1, 1.3), levels).astype(np.float32)


def thicken(volume: Volume, plane: Plane, millimetres: float) -> Volume:
    step = max(1, round(millimetres / voxel_sizes(volume.affine)[plane]))
    averaged = ndimage.uniform_filter1d(volume.voxels, step, axis=plane)
    affine = volume.affine.copy()
    affine[:, plane] *= step
    return replace(volume, voxels=averaged.take(range(0, averaged.shape[plane], step), plane), affine=affine)


def deface(volume: Volume) -> Volume:
    _, front, height = np.ogrid[tuple(slice(0, 1, length * 1j) for length in volume.voxels.shape)]
    return replace(volume, voxels=volume.voxels * (front - 0.6 * height < 0.55))


def coarsen(image: Image, scale: float, random: Generator) -> Image:
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    method = cv2.INTER_NEAREST if random.random() < 0.2 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(small, image.shape[::-1], interpolation=method), np.float32)


def smooth_field(shape: tuple[int, ...], cells: int, random: Generator) -> Image:
    """Random values of about unit size that change `cells` times across an image."""
    field = cv2.resize(random.normal(size=(cells, cells)), shape[::-1], interpolation=cv2.INTER_CUBIC)
    return field.astype(np.float32)


def write(page: NDArray[np.uint8], corner: tuple[int, int], scale: float, ink: int, random: Generator) -> None:
    words = "".join(random.choice(list("ABCDELPRST aeilnorst 0123456789  "), random.integers(1, 40)))
    cv2.putText(page, words[: round(16 / scale)], corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (ink,), 1, cv2.LINE_AA)


def _tilt(image: Image, degrees: float) -> Image:
    padded = np.ascontiguousarray(image, np.float32)
    turn = cv2.getRotationMatrix2D((image.shape[1] / 2, image.shape[0] / 2), degrees, 1)
    return np.asarray(cv2.warpAffine(padded, turn, image.shape[::-1]), np.float32).clip(0)


def _annotate(image: Image, random: Generator) -> Image:
    """A border, and lettering in the corners."""
    border = random.choice((0, 0, 0, random.random(), 1))
    page = (np.pad(image, random.integers(0, 30, (2, 2)), constant_values=border) * 255).astype(np.uint8)
    for _ in range(random.integers(0, 5)):
        corner = random.choice((0.02, 0.75)), random.choice((0.05, 0.1, 0.15, 0.92, 0.97))
        column, row = np.multiply(corner, page.shape[::-1]).astype(int).tolist()
        lettering = page[:, column : column + page.shape[1] // 4].copy()
        write(lettering, (0, row), random.uniform(0.25, 0.5), 255, random)
        page[:, column : column + lettering.shape[1]] = lettering
    return np.divide(page, 255, dtype=np.float32)
