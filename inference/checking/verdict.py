"""Whether a task can use a scan, and the words for why not."""

from dataclasses import dataclass

import numpy as np

from inference.checking import physics
from inference.checking.findings import Findings, examine
from inference.checking.looks import Contrast, Look
from inference.checking.reference import Reference
from inference.checking.views import Plane, find_subject, slice_views, subject_views
from inference.errors import Refused
from inference.phantoms import is_phantom
from inference.scans import Scan, ScanKind, Slices, Volume, Weighting

_SURE = 0.8  # the probability from which a plane or a contrast is acted on
_COARSE = 1.7  # mm in plane; echo-planar voxels are wider, and those of a clinical T2 are narrower


@dataclass(frozen=True)
class Need:
    advice: str  # ends every refusal
    doubts: dict[Look, tuple[float, float]]  # the looks that it takes: the doubt that warns, and that which refuses
    axial_t1: bool = False


_HEAD = {Look.HEAD_MR: (0.9, 1.4)}
_FILM = {Look.FRONTAL_FILM: (0.9, 1.7)}

_NEEDS = {
    ScanKind.BRAIN_T1: Need("This task needs a T1 MRI of a human brain, as a volume or axial slices.", _HEAD, True),
    ScanKind.BRAIN_MRI: Need("This task needs an anatomical MRI of a human brain.", _HEAD),
    ScanKind.CHEST_FILM: Need("This task needs one upright frontal (PA or AP) chest X-ray.", _FILM),
    ScanKind.PHANTOM: Need("This task takes only generated phantom images, and never a patient's scan.", {}),
    None: Need("Wardround takes an MRI of a human brain, or a frontal chest X-ray.", _HEAD | _FILM),
}

_NAMES = {
    Look.HEAD_MR: "an MRI of a head",
    Look.FRONTAL_FILM: "a chest X-ray",
    Look.HEAD_CT: "a CT of a head",
    Look.LATERAL_FILM: "a lateral chest X-ray",
    Look.TURNED_FILM: "a chest X-ray that is sideways or upside down",
    Look.NEGATIVE_FILM: "the negative of a chest X-ray, with white lungs",
    Look.OTHER_FILM: "an X-ray of another body part, or of only part of a chest",
    Look.TEST_OBJECT: "a phantom or a test object",
    Look.DOCUMENT: "a document",
    Look.NOISE: "noise or a texture, with no anatomy",
    Look.OTHER: "another body part, another kind of scan, a phantom or a picture that is no scan",
}


class _Unusable(Exception):
    """What is wrong with the scan, without what the task would need instead."""


def judge(scan: Scan, kind: ScanKind | None, reference: Reference) -> tuple[str, ...]:
    need = _NEEDS[kind]
    generated = [is_phantom(image) for image in scan.images] if isinstance(scan, Slices) else [False]
    try:
        if not need.doubts:
            _require(all(generated), "This is not a generated phantom.")
            return ()
        _require(not any(generated), "This is a generated phantom, not a patient's scan.")
        warnings = _volume(scan, need, reference) if isinstance(scan, Volume) else _slices(scan, need, reference)
    except _Unusable as fault:
        raise Refused(f"{fault} {need.advice}") from None
    return tuple(warnings)


def _slices(scan: Slices, need: Need, reference: Reference) -> list[str]:
    views = slice_views(scan)
    _require(not physics.is_blank(views), "The image is blank.")
    findings = examine(views, reference)
    look, warnings = _recognize(findings, need)
    _require(look is Look.HEAD_MR or len(scan.images) == 1, f"These are {len(scan.images)} separate X-rays.")
    if need.axial_t1:
        plane, chance = findings.plane_of(np.s_[:])
        _require(plane is Plane.AXIAL or chance < 0.5, f"These look like {plane.name.lower()} slices.")
        warnings += _weighting_warnings(findings)
    return warnings


def _volume(scan: Volume, need: Need, reference: Reference) -> list[str]:
    _require(not physics.is_in_hounsfield_units(scan), "This is a CT: its values are Hounsfield units.")
    _require(Look.HEAD_MR in need.doubts, "This is a 3D scan, such as an MRI or a CT.")
    subject = find_subject(scan)
    cuts = subject_views(subject)
    views = [view for plane_views in cuts.values() for view in plane_views]
    _require(not physics.is_blank(views), "The scan is blank.")
    size = " x ".join(f"{length:.0f}" for length in subject.extent)
    findings = examine(views, reference)
    _, warnings = _recognize(findings, Need(need.advice, _HEAD))
    _require(
        not physics.is_smaller_than_a_head(subject),
        f"What was scanned measures {size} mm: an animal, or only part of a head.",
    )
    if need.axial_t1 and scan.weighting is Weighting.UNKNOWN:
        warnings += _weighting_warnings(findings)
    return warnings


def _recognize(findings: Findings, need: Need) -> tuple[Look, list[str]]:
    look = min(need.doubts, key=findings.doubt.__getitem__)
    doubt, (warns, refuses) = findings.doubt[look], need.doubts[look]
    seen = Look.OTHER if findings.likeliest in need.doubts else findings.likeliest
    _require(doubt < refuses, f"This looks like {_NAMES[seen]}.")
    unusual = f"This looks like {_NAMES[look]}, but an unusual one. Check the image, and trust the result less."
    return look, [unusual] if doubt >= warns else []


def _weighting_warnings(findings: Findings) -> list[str]:
    if findings.contrast[Contrast.T1] >= 0.5:
        return []
    return ["The scan looks like T2, FLAIR or proton density, and this task is meant for T1."]


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise _Unusable(fault)
