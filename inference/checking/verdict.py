"""Whether a task can use a scan, and the words for why not."""

from dataclasses import dataclass

import numpy as np

from inference.checking import physics
from inference.checking.findings import Findings, examine
from inference.checking.looks import Contrast, Facing, Look
from inference.checking.reference import Reference
from inference.checking.views import SIZE, Plane, find_subject, slice_views, subject_views
from inference.errors import Refused
from inference.phantoms import is_phantom
from inference.scans import Scan, ScanKind, Slices, Volume, Weighting

# The doubt that warns, and the doubt that refuses. Chosen by cross-validation on the training splits.
_LIMITS = {Look.HEAD_MR: (0.65, 1.25), Look.FRONTAL_FILM: (0.9, 1.8)}
_SURE = 0.6  # the probability from which a contrast, a plane or a turn is acted on
_SUSPECT = 0.3  # that which is enough for a warning about T1, or when the size of the voxels agrees
_TAGGED_OTHERWISE = (Weighting.T2, Weighting.FLAIR, Weighting.PD)  # reading has already warned of these


@dataclass(frozen=True)
class Need:
    advice: str  # ends every refusal
    looks: tuple[Look, ...]  # the real scans that it takes; with none, it takes generated phantoms
    axial_t1: bool = False


_NEEDS = {
    ScanKind.BRAIN_T1: Need(
        "This task needs a T1 MRI of a human brain, as a volume or axial slices.", (Look.HEAD_MR,), axial_t1=True
    ),
    ScanKind.BRAIN_MRI: Need("This task needs an anatomical MRI of a human brain.", (Look.HEAD_MR,)),
    ScanKind.CHEST_FILM: Need("This task needs one frontal (PA or AP) chest X-ray, head up.", (Look.FRONTAL_FILM,)),
    ScanKind.PHANTOM: Need("This task takes only generated phantom images, and never a patient's scan.", ()),
    None: Need("Wardround takes an MRI of a human brain, or a frontal chest X-ray.", tuple(_LIMITS)),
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
    Look.OTHER: "another body part, another kind of scan, an animal, a phantom, or no scan at all",
}


class _Unusable(Exception):
    """What is wrong with the scan, without what the task would need instead."""


def judge(scan: Scan, kind: ScanKind | None, reference: Reference) -> tuple[str, ...]:
    need = _NEEDS[kind]
    generated = [is_phantom(image) for image in scan.images] if isinstance(scan, Slices) else [False]
    try:
        if not need.looks:
            _require(all(generated), "This is not a generated phantom.")
            return ()
        _require(not any(generated), "This is a generated phantom, not a patient's scan.")
        warnings = _volume(scan, need, reference) if isinstance(scan, Volume) else _slices(scan, need, reference)
    except _Unusable as fault:
        raise Refused(f"{fault} {need.advice}") from None
    return tuple(warnings)


def _slices(scan: Slices, need: Need, reference: Reference) -> list[str]:
    views = slice_views(scan)
    _require(any(view.any() for view in views), "The image is blank.")
    findings = examine(views, [], reference)
    look = min(need.looks, key=findings.doubt.__getitem__)
    warnings = _recognize(findings, look)
    if look is Look.HEAD_MR:
        warnings += _head(findings, need, Weighting.UNKNOWN, "These slices look {plane}.")
    else:
        _require(len(scan.images) == 1, f"These are {len(scan.images)} separate X-rays.")
    rows, columns = scan.images[0].shape
    if max(rows, columns) < SIZE:
        warnings.append(f"The image has only {columns} x {rows} pixels. Send the original, not a thumbnail.")
    return warnings


def _volume(scan: Volume, need: Need, reference: Reference) -> list[str]:
    _require(not physics.is_in_hounsfield_units(scan), "This is a CT: its values are Hounsfield units.")
    _require(Look.HEAD_MR in need.looks, "This is a 3D scan, such as an MRI or a CT.")
    subject = find_subject(scan)
    _require(bool(np.ptp(subject.voxels) > 0), "The scan is blank, or is a mask.")
    measures = f"What was scanned measures {' x '.join(f'{length:.0f}' for length in subject.extent)} mm"
    _require(physics.could_be_a_head(subject), f"{measures}: an animal, a small phantom or only part of a head.")
    _require(not physics.is_as_wide_as_a_trunk(subject), f"{measures}: a chest, an abdomen or a pelvis.")

    cuts = subject_views(subject)
    axial = cuts.pop(Plane.AXIAL, [])
    findings = examine(axial, [view for views in cuts.values() for view in views], reference)
    warnings = _recognize(findings, Look.HEAD_MR)
    if not physics.is_adult_size(subject):
        _require(not warnings, f"{measures}, and is not much like a human head: probably an animal.")
        warnings.append(f"{measures}, as an infant's or an animal's head does. The models are meant for adults.")
    _require(
        findings.contrast[Contrast.FUNCTIONAL] < _SUSPECT or not physics.is_as_coarse_as_echo_planar(subject),
        "This looks like a functional, diffusion or perfusion (echo-planar) scan.",
    )
    misplaced = "The file's orientation is wrong: what it calls axial looks {plane}. Export it again from the scanner."
    return warnings + _head(findings, need, scan.weighting, misplaced)


def _recognize(findings: Findings, look: Look) -> list[str]:
    doubt, (warns, refuses) = findings.doubt[look], _LIMITS[look]
    seen = Look.OTHER if findings.likeliest is look else findings.likeliest
    _require(doubt < refuses, f"This looks like {_NAMES[seen]}.")
    unusual = f"This looks like {_NAMES[look]}, but unlike most that models learn from. Check the image and the result."
    return [unusual] if doubt >= warns else []


def _head(findings: Findings, need: Need, tagged: Weighting, not_axial: str) -> list[str]:
    if findings.contrast[Contrast.FUNCTIONAL] >= _SURE:
        warnings = ["The scan looks like a functional, diffusion or perfusion image, not an anatomical one."]
    elif need.axial_t1 and findings.contrast[Contrast.NOT_T1] >= _SUSPECT and tagged not in _TAGGED_OTHERWISE:
        warnings = ["The scan looks like T2, FLAIR or proton density, and this task is meant for T1."]
    else:
        warnings = []
    if need.axial_t1:
        upright = {plane: findings.plane[plane] for plane in (Plane.SAGITTAL, Plane.CORONAL)}
        likelier = max(upright, key=upright.__getitem__)
        _require(sum(upright.values()) < _SURE, not_axial.format(plane=likelier.name.lower()))
        if findings.facing[Facing.SIDEWAYS] + findings.facing[Facing.DOWN] >= _SURE:
            warnings.append("The slices look turned. This task expects the face at the top of the image.")
    return warnings


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise _Unusable(fault)
