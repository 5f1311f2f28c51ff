"""How often the check refuses and warns, always on patients that its reference was not fitted to."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from inference.checking.calibration.fitting import fit_reference
from inference.checking.calibration.samples import HEADS, Sample, image_table, load_image, load_volume, seeded
from inference.checking.calibration.variations import deface, thicken, vary_film, vary_slice
from inference.checking.looks import Contrast, Look
from inference.checking.reference import Array, Reference
from inference.checking.verdict import judge
from inference.checking.views import Image, Plane, find_subject
from inference.errors import Refused
from inference.scans import Scan, ScanKind, Slices, Volume

Trial = tuple[str, Scan, ScanKind]  # the row of the report, and what is asked of the check

_WRONG_EACH = 100  # test images for each way of being wrong


def measure(data: Path, samples: Sequence[Sample], features: Array, reference: Reference) -> pd.DataFrame:
    table = image_table(data)
    unseen = table[(table.split == "test") & ~table.patient.isin({sample.patient for sample in samples})]
    outcomes = [_outcome(trial, reference) for trial in _test_trials(data, unseen)]

    # Whole heads and real strays are too few to split, so each half of them meets a reference fitted without it.
    strays = table[~table.look.isin([Look.HEAD_MR, Look.FRONTAL_FILM])].sort_values(["look", "file"])
    strays = strays.drop_duplicates("patient")
    for half in (np.s_[::2], np.s_[1::2]):
        heads = list(HEADS)[half]
        left_out = {*heads, *strays.patient[half]}
        kept = [index for index, sample in enumerate(samples) if sample.patient not in left_out]
        without = fit_reference([samples[index] for index in kept], features[kept])
        outcomes += [_outcome(trial, without) for trial in (*_head_trials(data, heads), *_stray_trials(strays[half]))]

    report = pd.DataFrame(outcomes, columns=["input", "scans", "refused", "warned"])
    return report.groupby("input").sum()


def _outcome(trial: Trial, reference: Reference) -> tuple[str, int, bool, bool]:
    row, scan, kind = trial
    try:
        return row, 1, False, bool(judge(scan, kind, reference))
    except Refused:
        return row, 1, True, False


def _test_trials(data: Path, table: pd.DataFrame) -> Iterator[Trial]:
    valid = table[table.look.isin([Look.HEAD_MR, Look.FRONTAL_FILM])].drop_duplicates("patient")
    for source, rows in valid.groupby("source"):
        is_film = source == "nih-cxr"
        kind, other = (ScanKind.CHEST_FILM, ScanKind.BRAIN_MRI)[:: 1 if is_film else -1]
        for index, row in enumerate(rows.itertuples()):
            image, random = load_image(row.path), seeded(row.file)
            yield f"valid: {source}", _one(image), kind
            yield f"valid: {source}, varied", _one((vary_film if is_film else vary_slice)(image, random)), kind
            if index < _WRONG_EACH:
                yield f"wrong: {source} as {other}", _one(image), other
            if index < _WRONG_EACH and is_film:
                yield "wrong: turned film", _one(np.rot90(image, index % 3 + 1)), kind
                yield "wrong: negative film", _one(1 - image), kind
    for folder in pd.read_csv(data / "oasis1/labels.csv").query("split == 'test'").file:
        images = tuple(load_image(path) for path in sorted((data / "oasis1" / folder).iterdir()))
        yield "valid: oasis1", Slices(images), ScanKind.BRAIN_T1


def _head_trials(data: Path, names: Sequence[str]) -> Iterator[Trial]:
    for name in names:
        (contrast, mask), head = HEADS[name], load_volume(data / name)
        if contrast is Contrast.FUNCTIONAL:
            continue  # too thin a slab to reach the network
        subject = find_subject(head)
        versions = [head, deface(head), _coarse(head, 2), _coarse(head, 3), _biased(head)]
        versions += [thicken(head, plane, 6) for plane in subject.planes]
        if mask:
            versions.append(replace(head, voxels=head.voxels * (load_volume(data / mask).voxels > 0.5)))
        row = "valid: T1 heads" if contrast is Contrast.T1 else "valid: proton density head"
        yield from ((row, version, ScanKind.BRAIN_T1) for version in versions)
        for plane in subject.planes if contrast is Contrast.T1 else ():
            row = f"{'valid' if plane is Plane.AXIAL else 'wrong'}: one {plane.name.lower()} slice as T1"
            yield from ((row, _one(subject.cut(plane, depth)), ScanKind.BRAIN_T1) for depth in (0.35, 0.5, 0.65))


def _stray_trials(strays: pd.DataFrame) -> Iterator[Trial]:
    for row in strays.itertuples():
        kind = ScanKind.CHEST_FILM if row.source == "nih-cxr" else ScanKind.BRAIN_MRI
        yield f"wrong: real {row.look}", _one(load_image(row.path)), kind


def _one(image: Image) -> Slices:
    return Slices(((image - image.min()) / (np.ptp(image) or 1),))


def _coarse(volume: Volume, millimetres: float) -> Volume:
    for plane in Plane:
        volume = thicken(volume, plane, millimetres)
    return volume


def _biased(volume: Volume) -> Volume:
    """Four times as bright at the back as at the front, as under a surface coil."""
    gain = np.geomspace(2, 0.5, volume.voxels.shape[1], dtype=np.float32)
    return replace(volume, voxels=volume.voxels * gain[:, None])
