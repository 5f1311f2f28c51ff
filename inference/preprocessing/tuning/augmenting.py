"""Random variations that stand in for the scanners, sequences and exports that the references lack."""

import cv2
import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial.transform import Rotation

from inference.preprocessing.framing import Image, blur, disk, resize
from inference.preprocessing.tuning.references import Head, Reference


def slice_of(head: Head, random: Generator) -> Reference:
    """A tilted, roughly axial cut at 1 mm a pixel, most often near the ventricles."""
    center = np.array([axis.mean() for axis in np.nonzero(head.brain[::4, ::4, ::4])]) * 4
    tilt = Rotation.from_euler("xy", random.normal(0, (12, 5)), degrees=True).as_matrix()
    to_voxels = np.linalg.inv(head.affine[:3, :3]) @ tilt @ np.array([[0, -1, 0], [-1, 0, 0], [0, 0, 1]])
    corner = center + to_voxels @ (-128, -128, np.clip(random.normal(6, 16), -30, 50))
    image, brain = (
        ndimage.affine_transform(voxels, to_voxels, corner, (256, 256, 1), order=1)[..., 0]
        for voxels in (head.voxels, head.brain)
    )
    return Reference(image / np.percentile(image, 99.8), brain > 0.5)


def _field(shape: tuple[int, ...], cells: int, random: Generator) -> Image:
    """Smooth noise with a deviation near 1."""
    coarse = random.normal(size=(cells, cells)).astype(np.float32)
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def reshape(reference: Reference, random: Generator, *, degrees: float, zoom: tuple[float, float]) -> Reference:
    """Mirror, turn, stretch, shift and bend."""
    shape = reference.image.shape
    middle = (np.array(shape[::-1]) - 1) / 2
    turn = Rotation.from_euler("z", random.normal(0, degrees), degrees=True).as_matrix()[:2, :2]
    linear = turn * np.exp(random.normal(0, 0.05, 2)) * (random.choice((-1, 1)), 1) / random.uniform(*zoom)
    points = (np.moveaxis(np.indices(shape)[::-1], 0, -1) - middle) @ linear.T + middle * random.normal(1, 0.05, 2)
    x, y = ((points[..., axis] + 0.01 * shape[0] * _field(shape, 5, random)).astype(np.float32) for axis in (0, 1))
    image, mask = (cv2.remap(a.astype(np.float32), x, y, cv2.INTER_LINEAR) for a in (reference.image, reference.mask))
    return Reference(np.asarray(image, np.float32), mask > 0.5)


def other_sequence(reference: Reference, random: Generator) -> Reference:
    """Repaint a T1 slice: another T1, proton density or T2 inside the skull, and other fat and bone outside it."""
    image, mask = reference.image, reference.mask
    white = np.percentile(image[mask], 85)
    draw = random.random()
    if draw < 0.12:  # stripped
        return Reference(image * (cv2.dilate(mask.astype(np.uint8), disk(int(random.integers(2)))) > 0), mask)
    if draw < 0.2:
        fluid, gray = random.uniform(0.8, 1.3), random.uniform(1.05, 1.3)  # proton density
    elif draw < 0.28:
        fluid, gray = random.uniform(1.8, 3.0), random.uniform(1.2, 1.6)  # T2
    else:
        fluid, gray = random.uniform(0.05, 0.4), random.uniform(0.5, 0.85)
    inside = np.interp(image / white, (0.25, 0.65, 1, 3), (fluid, gray, 1, 3 if gray < 1 else 0.5))
    outside = (image / white) ** random.uniform(0.7, 1.4) * np.exp(random.normal(0, 0.3))
    outside *= np.exp(0.2 * _field(image.shape, 12, random))
    if gray < 1:  # one curve for all dark pixels, so that the repainting leaves no seam that gives the mask away
        inside = np.interp(image / white, (0, 0.25, 0.65, 1, 3), (0, fluid, gray, 1, 3))
        weight = blur(cv2.dilate(mask.astype(np.uint8), disk(4)), 2)
    else:
        weight = blur(mask, 0.8)
    return Reference((white * (weight * inside + (1 - weight) * outside)).astype(np.float32), mask)


def other_scanner(reference: Reference, random: Generator, *, bias: float) -> Reference:
    """A bias field, a coarser grid or a sharper filter, noise, and another gray curve."""
    image, shape = reference.image, reference.image.shape
    level = np.percentile(image[reference.mask], 75)
    radius = np.hypot(*(np.indices(shape) / np.reshape(shape, (2, 1, 1)) - 0.5))
    surface_coil = random.uniform(-4, 8) * np.minimum(radius, 0.4) ** 2
    image = image * np.exp(bias * random.random() * (0.4 * _field(shape, 3, random) + surface_coil))
    draw = random.random()
    if draw < 0.3:
        image = resize(resize(image, tuple((shape / random.uniform(1, 2.8, 2)).astype(int))), shape)
    elif draw < 0.6:
        image = image + random.uniform(0, 1.5) * (image - blur(image, 1.2))
    real, imaginary = random.normal(0, level * 0.1 * random.random() ** 2, (2, *shape))
    image = np.hypot(image.clip(0) + real, imaginary) ** np.exp(random.normal(0, 0.15))
    return Reference(image.astype(np.float32), reference.mask)


def other_export(reference: Reference, random: Generator) -> Reference:
    """Lettering, a gray background and borders, as on screenshots and scanned films."""
    image, mask = (reference.image / reference.image.max() * 255).astype(np.uint8), reference.mask
    for _ in range(random.integers(4)):
        place = np.array(image.shape[::-1]) * (random.choice((0, 0.8), 2) + random.uniform(0, 0.18, 2))
        text = "".join(random.choice(list("LRAP0123 PORTABLE"), random.integers(1, 8)))
        cv2.putText(image, text, place.astype(int).tolist(), cv2.FONT_HERSHEY_SIMPLEX, random.uniform(0.2, 0.5), (255,))
    if random.random() < 0.2:
        image = np.maximum(image, np.uint8(random.integers(40)))
    for _ in range(random.choice(3, p=(0.6, 0.3, 0.1))):
        widths = (random.random((2, 2)) < 0.7) * random.integers(1, random.choice((6, len(image) // 6)), (2, 2))
        image = np.pad(image, widths, constant_values=random.choice((0, 255, int(random.integers(255)))))
        mask = np.pad(mask, widths)
    return Reference(image.astype(np.float32) / 255, mask)
