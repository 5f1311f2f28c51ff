"""Sections through two healthy heads at every level, some with a painted lesion.

The tumor sets show health only in mid-brain slices. A model that knows no more takes eyes and skull base for tumors.
"""

from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial.transform import Rotation

from inference.errors import Refused
from inference.examples import Example, Split
from inference.preprocessing.framing import Image, Mask, blur
from inference.preprocessing.tuning.augmenting import other_scanner, other_sequence, reshape
from inference.preprocessing.tuning.references import HEADS, Head, Reference, whole_head
from inference.scans import Slices
from inference.starters.samples import prepared_file
from inference.tasks import Task

CREDIT = "Colin27, by Holmes et al. 1998 and the MNI; the ROBEX atlas, by J. E. Iglesias."

_SIDE = 256  # pixels of 1 mm
# Columns: the directions of a section's rows, of its columns and of its normal, in RAS. Axial, coronal, sagittal.
_PLANES = np.array(
    [[[0, -1, 0], [-1, 0, 0], [0, 0, 1]], [[0, -1, 0], [0, 0, 1], [-1, 0, 0]], [[0, 0, 1], [0, -1, 0], [-1, 0, 0]]]
)
_PLANE_SHARES = (0.84, 0.08, 0.08)
_LESION_SHARE = 0.35
_CRISP_SHARE = 0.35  # both heads are smoother than a single scan, and sharpness must not pass for a tumor
_BASE = 0.4  # the lowest share of a brain's height
_LEAST_BRAIN = 50  # mm²


def section_examples(data: Path, task: Task, work: Path, anywhere: int, at_base: int) -> list[Example]:
    """Each counts as a patient, or two heads would weigh nothing. So none is ever used to validate."""
    heads = [whole_head(data, name) for name in HEADS]
    # A painted lesion is of no type, so where a task has several, each takes its turn.
    abnormal = cycle(label for label in task.labels if label != task.normal)
    examples = []
    for seed in range(anywhere + at_base):
        image, lesion = draw_section(heads[seed % len(heads)], np.random.default_rng(seed), at_base=seed >= anywhere)
        scan = Slices((image,))
        try:
            prepared = prepared_file(scan, task, work)
        except Refused:
            continue
        examples.append(Example(prepared, f"section-{seed}", (next(abnormal) if lesion else task.normal,), Split.TRAIN))
    return examples


def draw_section(head: Head, random: Generator, *, at_base: bool) -> tuple[Image, bool]:
    """A section as some scanner might show it, from 0 to 1, and whether it has a lesion.

    Most false alarms come from the skull base, so sections there also get a contrast agent and a stronger bias field.
    """
    while (section := _cut(head, random, _BASE if at_base else 1)).mask.sum() < _LEAST_BRAIN:
        pass
    section = _enhanced(section, random) if at_base else other_sequence(section, random)
    depth = ndimage.distance_transform_edt(section.mask)  # mm inside the brain
    radius = random.uniform(6, 22)
    lesion = bool(random.random() < _LESION_SHARE / (1 + at_base) and depth.max() > 0.7 * radius)
    if lesion:
        section = _with_lesion(section, random.choice(np.argwhere(depth > 0.7 * radius)), radius, random)
    image = other_scanner(section, random, bias=1.6 if at_base else 0.8).image
    if random.random() < _CRISP_SHARE:
        grainy = section.image * random.normal(1, 0.03, image.shape)
        image = (grainy + random.uniform(0.5, 2.5) * (grainy - blur(grainy, 1.2))).clip(0)
    return (image / image.max()).astype(np.float32), lesion


def _cut(head: Head, random: Generator, height: float) -> Reference:
    brain = np.argwhere(head.brain[::4, ::4, ::4]) * 4
    tilt = Rotation.from_euler("xy", random.normal(0, (14, 4)), degrees=True).as_matrix()
    to_voxels = (
        np.linalg.inv(head.affine[:3, :3])
        @ tilt
        @ random.choice(_PLANES, p=_PLANE_SHARES if height == 1 else (1, 0, 0))
    )
    middle = brain.mean(0)
    levels = (brain - middle) @ np.linalg.inv(to_voxels)[2]
    top = levels.max() - (1 - height) * np.ptp(levels)
    corner = middle + to_voxels @ (-_SIDE / 2, -_SIDE / 2, random.uniform(levels.min(), top))
    image, mask = (
        ndimage.affine_transform(voxels, to_voxels, corner, (_SIDE, _SIDE, random.integers(1, 4)), order=1).mean(2)
        for voxels in (head.voxels, head.brain)
    )
    return reshape(Reference(image, mask > 0.5), random, degrees=5, zoom=(0.9, 1.05))


def _texture(shape: tuple[int, ...], random: Generator, grain: float) -> Image:
    noise = blur(random.normal(size=shape), grain)
    return noise / noise.std()


def _enhanced(section: Reference, random: Generator) -> Reference:
    """Often with bright dura and veins in stretches of the fluid around the brain, and often without the skull."""
    image, mask = section.image, section.mask
    white = np.percentile(image[mask], 85)
    around = ndimage.binary_dilation(mask, iterations=random.integers(1, 4))
    if random.random() < 0.6:
        vessels = around & (image < 0.45 * white) & (_texture(image.shape, random, 5) > random.uniform(0, 1))
        image = white * (image / white) ** random.uniform(0.5, 1)
        image = image + white * random.uniform(0.8, 2) * blur(vessels, 0.8)
    return Reference(image * around if random.random() < 0.35 else image, mask)


def _with_lesion(section: Reference, center: np.ndarray, radius: float, random: Generator) -> Reference:
    """A bright, lobed mass. Some are uneven inside, and some have a dark core, as a ring-enhancing tumor does."""
    shape = section.image.shape
    texture = partial(_texture, shape, random)
    distance = np.hypot(*(np.indices(shape) - center[:, None, None])) / radius + random.uniform(0, 0.2) * texture(6)
    mass: Mask = distance < 1
    white = np.percentile(section.image[section.mask], 85)
    paint = white * random.uniform(1.3, 2.4) * (1 + random.uniform(0, 0.12) * texture(2))
    if random.random() < 0.25:
        paint[distance < 0.6] = white * random.uniform(0.3, 0.7)
    weight = blur(mass, random.uniform(0.5, 2))
    return Reference((weight * paint + (1 - weight) * section.image).astype(np.float32), section.mask)
