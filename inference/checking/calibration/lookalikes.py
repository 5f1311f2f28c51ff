"""Generated images of what must be refused. They stand in for real examples, of which there are few."""

import cv2
import numpy as np
from numpy.random import Generator
from scipy import ndimage

from inference.checking.calibration.variations import Mask, by_tissue, smooth_field, write
from inference.checking.views import Image

_SHAPE = (224, 224)


def as_ct(t1: Image, brain: Mask, spacing: float, random: Generator) -> Image:
    """Paint a T1 slice or volume in Hounsfield units, then window it for brain, for bone, or not at all."""
    head = ndimage.binary_closing(t1 > 0.12 * np.percentile(t1, 99), iterations=round(4 / spacing)) | brain
    from_brain = ndimage.distance_transform_edt(~brain) * spacing
    skull = from_brain < random.uniform(4, 9)
    dark = ndimage.gaussian_filter(t1, 1) < 0.18 * np.percentile(t1, 99)
    units = np.select(
        [brain, skull, head & dark & (from_brain > 14), head],
        [by_tissue(t1, brain, np.array([5, 10, 38, 29, 29])), random.uniform(700, 1400), 600, random.uniform(-30, 50)],
        -1000,
    )
    units = ndimage.gaussian_filter(units + random.normal(0, random.uniform(2, 9), t1.shape), 0.7 / spacing)
    low, high = random.choice([(0, 80), (-20, 110), (-160, 240), (-500, 1300), (-1000, 1500), (-1000, 600)])
    return ((units - low) / (high - low)).clip(0, 1).astype(np.float32)


def as_functional(t1: Image, brain: Mask, spacing: float, random: Generator) -> Image:
    """Echo-planar or perfusion contrast: coarse, with little or no scalp."""
    levels, blur = (
        (np.array([1, 0.95, 0.72, 0.55, 0.5]), 1) if random.random() < 0.7 else (np.array([0, 0.2, 1, 0.3, 0.3]), 2.2)
    )
    image = np.where(brain, by_tissue(t1, brain, levels), t1 / t1.max() * random.uniform(0, 0.2))
    noisy = image + random.normal(0, random.uniform(0, 0.15), t1.shape)
    return ndimage.gaussian_filter(noisy, blur * random.uniform(0.8, 1.6) / spacing).clip(0).astype(np.float32)


def as_label_map(t1: Image, brain: Mask, random: Generator) -> Image:
    regions = np.digitize(smooth_field(t1.shape, 8, random), np.sort(random.normal(size=random.integers(0, 12))))
    tissue = np.digitize(t1 / np.percentile(t1[brain], 85), (0.45, 0.85))
    painted = brain if random.random() < 0.5 else brain & (tissue == 1)
    return (random.uniform(0.2, 1, 12)[regions] * painted).astype(np.float32)


def part_of_film(film: Image, random: Generator) -> Image:
    """The abdomen, a shoulder or the spine: a radiograph, but not of two lungs."""
    top, bottom, left, right = random.choice([(0.65, 1, 0.28, 0.72), (0, 0.4, 0, 0.35), (0.05, 1, 0.4, 0.6)]) * len(
        film
    )
    return film[int(top) : int(bottom), int(left) : int(right)][:, :: random.choice((1, -1))]


def limb_film(film: Image, random: Generator) -> Image:
    """Long bones, or a breast, in soft tissue with the grain of a real film."""
    rows, columns = np.mgrid[-1:1:224j, -1:1:224j] + 0.06 * smooth_field(_SHAPE, 4, random)
    grain = cv2.resize(film[len(film) // 2 :, len(film) // 2 :], _SHAPE)
    if random.random() < 0.3:
        tissue = np.sqrt((1 - ((columns + 1) / random.uniform(1, 1.9)) ** 2 - (rows / 0.9) ** 2).clip(0))
        image = tissue**0.5 * (0.5 + sum(smooth_field(_SHAPE, cells, random) for cells in (5, 15, 50)) * 0.07)
    else:
        image = 0.4 * np.sqrt((1 - (columns / random.uniform(0.4, 1)) ** 2).clip(0))
        joint = np.abs(rows - random.uniform(-1, 1))
        for centre in random.uniform(-0.4, 0.4, random.integers(1, 5)):
            across = (columns - centre) / (random.uniform(0.06, 0.2) * (1 + np.exp(-6 * joint)))
            image += (
                0.5 * (joint > 0.02) * (np.sqrt((1 - across**2).clip(0)) - np.sqrt((0.5 - across**2).clip(0)) * 0.8)
            )
    return np.rot90(image * (0.6 + 0.4 * grain), random.choice((0, 0, 1, 2))).clip(0, 1).astype(np.float32)


def test_object(random: Generator) -> Image:
    """A bottle, ball or shell, plain or with inserts."""
    rows, columns = np.mgrid[-1:1:224j, -1:1:224j]
    radius = np.linalg.norm(
        [rows / random.uniform(0.6, 0.9), columns / random.uniform(0.6, 0.9)], random.choice((2, 2, 8)), 0
    )
    image = (radius < 1) * random.uniform(0.1, 0.8) * np.exp(random.uniform(-0.6, 0.9) * radius.clip(0, 1) ** 3)
    if random.random() < 0.4:
        image[(radius > random.uniform(0.85, 0.95)) & (radius < 1)] = 1
    for _ in range(random.choice((0, 0, 3, 6, 20))):
        (row, column), size = random.uniform(-0.45, 0.45, 2), random.uniform(0.03, 0.15) * random.choice((1, 1, 3), 2)
        insert = np.linalg.norm([(rows - row) / size[0], (columns - column) / size[1]], random.choice((2, 20)), 0)
        image[(insert < 1) & (radius < 1)] = random.random()
    return ndimage.gaussian_filter(image, 0.8).astype(np.float32)


def body_section(random: Generator) -> Image:
    """A cut through a trunk or a limb: organs of many sizes and shades, inside a layer of fat."""
    rows, columns = np.mgrid[-1:1:224j, -1:1:224j] + [0.06 * smooth_field(_SHAPE, 7, random) for _ in range(2)]
    image = random.uniform(0.2, 0.7) + 0.1 * smooth_field(_SHAPE, 30, random)
    for size in np.sort(random.exponential(0.11, 50))[::-1] + 0.02:
        row, column = random.uniform(-0.8, 0.8, 2)
        organ = np.hypot((rows - row) * random.uniform(0.5, 2), columns - column) / size
        image[organ < 1.08], image[organ < 1] = random.random(), random.random() ** 1.5
    radius = np.hypot(rows / random.choice((0.7, 0.9, 5)), columns / 0.92)
    image[radius > random.uniform(0.8, 0.96)] = random.uniform(0.4, 1)
    textured = image * (radius < 1) * (1 + 0.1 * smooth_field(_SHAPE, 70, random))
    return ndimage.gaussian_filter(textured, 0.8).clip(0, 1).astype(np.float32)


def document(random: Generator) -> Image:
    paper = random.choice((255, 255, 220, 0))
    page = np.full((random.integers(400, 800), 600), paper, np.uint8)
    scale = random.uniform(0.35, 1)
    for row in range(50, len(page) - 30, round(34 * scale)):
        if random.random() < 0.85:
            write(page, (int(random.choice((30, 30, 30, 300))), row), scale, 0 if paper else 255, random)
    return page.astype(np.float32) / 255


def noise(random: Generator) -> Image:
    cells = random.choice((8, 30, 100, 224), random.integers(1, 4))
    return np.sum([smooth_field(_SHAPE, int(count), random) for count in cells], axis=0)
