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
    relative = ndimage.gaussian_filter(t1, 0.7) / np.percentile(t1[brain], 85)
    head = ndimage.maximum_filter(relative > 0.2, round(9 / spacing))
    head = ndimage.minimum_filter(head, round(9 / spacing))
    from_brain = ndimage.distance_transform_edt(~brain) * spacing
    # In T1 both bone and air are dark: the darkest is taken for a sinus, and what surrounds it for its wall.
    deep = head & (from_brain > 12) & (from_brain < 60)
    bone = (from_brain < random.uniform(4, 8)) | (deep & (relative < random.uniform(0.25, 0.4)))
    soft = np.interp(relative, (0.6, 1.1), (50, random.uniform(-100, 0)))
    units = np.select(
        [brain, deep & (relative < 0.13), bone, head],
        [by_tissue(t1, brain, np.array([5, 10, 38, 29, 29])), -1000, random.uniform(700, 1400), soft],
        -1000,
    )
    units = ndimage.gaussian_filter(units, 0.6 / spacing) + random.normal(0, random.uniform(1, 5), t1.shape)
    low, high = random.choice([(0, 80), (-10, 90), (-20, 110), (-160, 240), (-500, 1300), (-1000, 1500)])
    return ((units - low) / (high - low)).clip(0, 1).astype(np.float32)


def as_functional(t1: Image, brain: Mask, spacing: float, random: Generator) -> Image:
    """BOLD, diffusion or perfusion contrast: coarse, with little or no scalp."""
    levels = random.choice([(1, 0.95, 0.72, 0.55, 0.5), (1, 0.9, 0.45, 0.3, 0.3), (0, 0.2, 1, 0.3, 0.3)])
    image = np.where(brain, by_tissue(t1, brain, levels), t1 / t1.max() * random.uniform(0, 0.3))
    noisy = image + random.normal(0, random.uniform(0, 0.15), t1.shape)
    return ndimage.gaussian_filter(noisy, random.uniform(0.9, 2) / spacing).clip(0).astype(np.float32)


def animal_head(brain: Image, flesh: Image, random: Generator) -> Image:
    """A small brain with few folds, in a head that is mostly muscle."""
    width, height = (random.uniform((0.3, 0.22), (0.55, 0.4)) * _SHAPE).astype(int)
    rows, columns = (length // 4 for length in brain.shape)
    small = cv2.resize(brain[rows:-rows, columns:-columns], (width, height))
    radius = np.hypot(*np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j])
    head = cv2.resize(flesh / np.percentile(flesh, 99.5), _SHAPE)
    top, left = random.integers(20, 70), (_SHAPE[1] - width) // 2
    cavity = head[top : top + height, left : left + width]
    cavity[radius < 1] = (small / small.max() * (radius < 0.92) * random.uniform(0.6, 1))[radius < 1]
    return np.asarray(head, np.float32)


def face_and_neck(head: Image, random: Generator) -> Image:
    """The bottom of an upright head, turned any way: real MR of muscle, fat and spine, with no brain."""
    left = random.integers(len(head) // 2)
    part = head[-len(head) * 3 // 10 :, left : left + len(head) // 2]
    whole = np.vstack([part, part[::-1]]) if random.random() < 0.5 else part
    return np.asarray(cv2.resize(np.rot90(whole, int(random.integers(4))).copy(), _SHAPE), np.float32)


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


def phantom_object(random: Generator) -> Image:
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
    return np.divide(page, 255, dtype=np.float32)


def noise(random: Generator) -> Image:
    cells = random.choice((8, 30, 100, 224), random.integers(1, 4))
    return np.sum([smooth_field(_SHAPE, int(count), random) for count in cells], axis=0)
