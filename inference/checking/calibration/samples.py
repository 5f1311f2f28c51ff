"""The labelled views that the reference is fitted to: real images, their variations, and look-alikes."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import nibabel
import numpy as np
import pandas as pd
from nibabel.affines import voxel_sizes
from numpy.random import Generator

from inference.checking.calibration import lookalikes
from inference.checking.calibration.variations import deface, reweight, thicken, vary_film, vary_slice
from inference.checking.looks import Contrast, Facing, Look
from inference.checking.views import Image, Plane, Subject, View, find_subject, frame
from inference.scans import Volume

_TEMPLATE = "formats/nifti/analyze-avg152T1.hdr"

# Every head of the data folder, with its contrast and, where there is one, its brain mask.
HEADS = {
    "brain-masks/volumes/colin27_t1.nii.gz": (Contrast.T1, "brain-masks/volumes/colin27_mask.nii.gz"),
    "brain-masks/volumes/robexatlas_t1.nii.gz": (Contrast.T1, "brain-masks/volumes/robexatlas_mask.nii.gz"),
    "formats/reference/siemens-mprage-sag-j2k.nii.gz": (Contrast.T1, None),
    "formats/reference/siemens-xa30-enhanced-t1.nii.gz": (Contrast.T1, None),
    "formats/reference/ge-pd-axial.nii.gz": (Contrast.NOT_T1, None),
    _TEMPLATE: (Contrast.T1, None),
    "formats/other/fmri-4d.nii.gz": (Contrast.FUNCTIONAL, None),
    "formats/nifti/stripped-gd-t1.nii.gz": (Contrast.T1, None),
}

_SETS = {"br35h": Look.HEAD_MR, "tumor-types": Look.HEAD_MR, "nih-cxr": Look.FRONTAL_FILM}


@dataclass(frozen=True, eq=False)
class Sample:
    view: View
    look: Look
    patient: str  # what cross-validation holds out together
    plane: Plane | None = None  # None where it is not known
    contrast: Contrast | None = None
    facing: Facing | None = None


def calibration_samples(data: Path) -> Iterator[Sample]:
    table = image_table(data).query("split == 'train'")
    yield from _slices(table[table.source != "nih-cxr"].drop_duplicates("patient"))
    yield from _films(table[table.source == "nih-cxr"])
    yield from _masked_slices(data / "brain-masks/oasis1")
    for name in HEADS:
        yield from _cuts(data, name)
    yield from _lettered(data)
    yield from _generated()


def image_table(data: Path) -> pd.DataFrame:
    """Every slice and film, with its look.

    The sets hold strays, such as CT and lateral films, and give no plane or contrast. `model_labelled.csv` has
    what a model saw in some of their images; a label holds for the near-duplicates of a slice too.
    """
    table = pd.concat(
        [pd.read_csv(data / name / "labels.csv").assign(source=name, look=look) for name, look in _SETS.items()],
        ignore_index=True,
    )
    table["file"] = table.source + "/" + table.file
    table["path"] = [data / file for file in table.file]
    picture = table.file.where(table.source == "nih-cxr", table.patient)
    seen = pd.read_csv(Path(__file__).with_name("model_labelled.csv"), index_col="file").label
    table["seen"] = table.file.map(seen).groupby(picture).transform("first")
    table["look"] = table.seen.where(table.seen.isin(list(Look)), table.look)
    return table


def load_image(path: Path) -> Image:
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), np.float32) / np.float32(255)


def load_volume(path: Path) -> Volume:
    image = nibabel.as_closest_canonical(nibabel.load(path))
    first = np.asarray(image.dataobj, np.float32).reshape(*image.shape[:3], -1)[..., 0]
    return Volume(first, image.affine, image.affine)


def seeded(*key: object) -> Generator:
    """Each image has its own stream, so that adding one changes no other."""
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def _slices(table: pd.DataFrame) -> Iterator[Sample]:
    for row in table.itertuples():
        image, random = load_image(row.path), seeded(row.file)
        from_the_web = row.source == "br35h" or row.label == "no_tumor"  # many scanners; the rest are from two
        plane = Plane.__members__.get(str(row.seen).upper(), Plane.AXIAL if row.source == "br35h" else None)
        contrast = Contrast(row.seen) if row.seen in list(Contrast) else None if from_the_web else Contrast.T1
        if row.look != Look.HEAD_MR:
            images, plane = [image, *(vary_slice(image, random) for _ in range(11))], None
        elif from_the_web:
            turns = random.choice(4, p=(0.85, 0.05, 0.05, 0.05)) if plane is Plane.AXIAL else 0
            images = [image, np.rot90(vary_slice(image, random), turns)]
        else:
            images = [[image], [vary_slice(image, random)], []][random.choice(3, p=(0.4, 0.35, 0.25))]
        yield from (Sample(frame(each), Look(row.look), row.patient, plane, contrast) for each in images)
        for _ in range(3 if plane in (Plane.SAGITTAL, Plane.CORONAL) else 0):
            part = lookalikes.face_and_neck(frame(image).astype(np.float32), random)
            yield Sample(frame(vary_slice(part, random)), Look.OTHER, row.patient)


def _films(table: pd.DataFrame) -> Iterator[Sample]:
    for row in table[table.look != Look.FRONTAL_FILM].itertuples():
        image, random = load_image(row.path), seeded(row.file)
        for _ in range(14 if row.look == Look.LATERAL_FILM else 2):
            varied = vary_film(image[:, :: random.choice((1, -1))], random)
            yield Sample(frame(varied), Look(row.look), row.patient)
    frontal = table[table.look == Look.FRONTAL_FILM].sample(frac=1, random_state=0)
    children = frontal[frontal.age < 12].groupby("patient").head(3)
    portable = frontal[frontal.view == "AP"].drop_duplicates("patient").head(500)
    chosen = pd.concat([children, portable, frontal.drop_duplicates("patient").head(1100)]).drop_duplicates("file")
    for row in chosen.itertuples():
        image, random = load_image(row.path), seeded(row.file)
        film = vary_film(image, random) if random.random() < 0.55 else image
        yield Sample(frame(film), Look.FRONTAL_FILM, row.patient)
        look, wrong = (
            (Look.TURNED_FILM, np.rot90(film, int(random.integers(1, 4)))),
            (Look.TURNED_FILM, np.rot90(film, 2)),
            (Look.NEGATIVE_FILM, 1 - film),
            (Look.OTHER_FILM, lookalikes.part_of_film(image, random)),
            (Look.OTHER_FILM, lookalikes.limb_film(image, random)),
        )[random.integers(5)]
        if random.random() < 0.4:
            yield Sample(frame(wrong), look, row.patient)


def _masked_slices(folder: Path) -> Iterator[Sample]:
    for row in pd.read_csv(folder / "index.csv").query("split == 'train'").itertuples():
        t1, brain, random = load_image(folder / row.file), load_image(folder / row.mask) > 0.5, seeded(row.file)
        whole = t1 if random.random() < 0.3 else vary_slice(t1, random)
        if random.random() < 0.5:
            yield _turned(Sample(frame(whole), Look.HEAD_MR, row.patient, Plane.AXIAL, Contrast.T1))
        options = [*_repainted(t1, brain, 1, random), (lookalikes.as_label_map(t1, brain, random), Look.OTHER, None)]
        image, look, contrast = options[random.integers(len(options))]
        yield _turned(Sample(frame(vary_slice(image, random)), look, row.patient, Plane.AXIAL, contrast))


def _turned(sample: Sample) -> Sample:
    """Turn some axial slices, whose face is known to be up, so that the others' way can be told."""
    if sample.plane is not Plane.AXIAL:
        return sample
    turns = seeded(sample.view.sum().item()).choice(4, p=(0.6, 0.1, 0.2, 0.1))
    facing = (Facing.UP, Facing.SIDEWAYS, Facing.DOWN, Facing.SIDEWAYS)[turns]
    return replace(sample, view=np.rot90(sample.view, turns), facing=facing)


def _repainted(
    t1: Image, brain: lookalikes.Mask, spacing: float, random: Generator
) -> Iterator[tuple[Image, Look, Contrast | None]]:
    yield t1 * brain, Look.HEAD_MR, Contrast.T1
    yield reweight(t1, brain, random), Look.HEAD_MR, Contrast.NOT_T1
    yield reweight(t1, brain, random) * brain, Look.HEAD_MR, Contrast.NOT_T1
    yield lookalikes.as_functional(t1, brain, spacing, random), Look.HEAD_MR, Contrast.FUNCTIONAL
    yield lookalikes.as_ct(t1, brain, spacing, random), Look.HEAD_CT, None
    yield lookalikes.as_ct(t1, brain, spacing, random), Look.HEAD_CT, None


def _cuts(data: Path, name: str) -> Iterator[Sample]:
    (contrast, mask), head, random = HEADS[name], load_volume(data / name), seeded(name)
    versions = [head, head, deface(head), *(thicken(head, plane, 5) for plane in find_subject(head).planes)]
    labelled: list[tuple[Volume, Look, Contrast | None]] = [(each, Look.HEAD_MR, contrast) for each in versions]
    if mask:
        brain, spacing = load_volume(data / mask).voxels > 0.5, voxel_sizes(head.affine).mean()
        for _ in range(2):
            repainted = _repainted(head.voxels, brain, spacing, random)
            labelled += [(replace(head, voxels=voxels), look, shown) for voxels, look, shown in repainted]
    for volume, look, shown in labelled:
        subject = find_subject(volume)
        cuts = 4 if len(subject.planes) > 1 else 7
        for plane in subject.planes:
            # The real CT slices are all from above the base of the skull, so these go lower.
            to_the_base = look is Look.HEAD_CT and plane is Plane.AXIAL
            for depth in random.uniform(0.5, 0.95, 16) if to_the_base else random.uniform(0.25, 0.72, cuts):
                cut = subject.cut(plane, depth).clip(0)
                view = frame(vary_slice(cut, random) if random.random() < 0.7 else cut)
                yield _turned(Sample(view, look, name, plane, shown))
    yield from _necks(find_subject(head), name, random)


def _lettered(data: Path) -> Iterator[Sample]:
    """The template again, with letters burned in. Only its axial cuts still show a head."""
    subject, random = find_subject(load_volume(data / "formats/nifti/las-avg152-LR-marker.nii.gz")), seeded("marker")
    for depth in random.uniform(0.25, 0.72, 16):
        view = frame(vary_slice(subject.cut(Plane.AXIAL, depth), random))
        yield Sample(view, Look.HEAD_MR, _TEMPLATE, Plane.AXIAL, Contrast.T1, Facing.UP)


def _necks(head: Subject, patient: str, random: Generator) -> Iterator[Sample]:
    """Real MR of something that is not a brain."""
    neck = replace(head, voxels=head.voxels[:, :, : -round(160 / head.spacing[2])])
    if neck.extent[2] < 40:
        return
    for plane in Plane:
        for depth in random.uniform(0.2, 0.8, 12):
            flesh = neck.cut(plane, depth)
            animal = lookalikes.animal_head(head.cut(Plane.AXIAL, random.uniform(0.4, 0.6)), flesh, random)
            yield from (Sample(frame(vary_slice(each, random)), Look.OTHER, patient) for each in (flesh, animal))


def _generated() -> Iterator[Sample]:
    for look, draw, count in (
        (Look.TEST_OBJECT, lambda random: vary_slice(lookalikes.phantom_object(random), random), 140),
        (Look.OTHER, lambda random: vary_slice(lookalikes.body_section(random), random), 160),
        (Look.DOCUMENT, lookalikes.document, 40),
        (Look.NOISE, lookalikes.noise, 40),
    ):
        for index in range(count):
            yield Sample(frame(draw(seeded(look.value, index))), look, f"{look} {index}")
