"""Grouping a study's frames into candidates: a film each, or the parts of a series that each form one stack."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from inference.errors import Refused
from inference.reading.candidates import (
    FEW_SLICES,
    Candidate,
    Form,
    file_fingerprint,
    fingerprint,
    printable,
    size_problem,
)
from inference.reading.dicom import meaning
from inference.reading.dicom.frames import Frame
from inference.reading.dicom.patients import patient_of, study_date
from inference.reading.dicom.pixels import encoding_problem
from inference.reading.dicom.stacks import (
    USUAL_FIELD_OF_VIEW,
    load_slices,
    load_unplaced,
    load_volume,
    orientation_of,
    stack_of,
)
from inference.reading.geometry import grid_of
from inference.reading.sequences import LOCALIZER

_Key = TypeVar("_Key", bound=Hashable)

_SAME_DIRECTION = 0.01  # between direction cosines: half a degree
_UNPLACED = "The images record no positions, so they were taken as they are, in the order of their numbers."
_UNSIZED = f"The images record no pixel size, so a field of view of {USUAL_FIELD_OF_VIEW} mm was assumed."


def dicom_candidates(frames: Sequence[Frame]) -> list[Candidate]:
    return [candidate for series in _series(frames) for candidate in _candidates(series)]


def _grouped(frames: Iterable[Frame], key: Callable[[Frame], _Key]) -> dict[_Key, list[Frame]]:
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return groups


def _series(frames: Sequence[Frame]) -> list[list[Frame]]:
    """Each in an order that owes nothing to the files' names."""
    ordered = sorted(frames, key=lambda f: (f.tags.number("InstanceNumber"), f.tags.raw("SOPInstanceUID"), f.index))
    by_uid = _grouped(ordered, _series_key).values()
    # Some anonymizers give every file a series UID of its own.
    strays = _grouped((series[0] for series in by_uid if len(series) == 1), lambda frame: _series_key(frame)[1:])
    return [series for series in by_uid if len(series) > 1] + list(strays.values())


def _series_key(frame: Frame) -> tuple[str, ...]:
    text = frame.tags.text
    return text("SeriesInstanceUID"), text("SeriesNumber"), text("PatientID"), text("StudyDate"), text("Modality")


def _candidates(series: list[Frame]) -> list[Candidate]:
    images = [frame for frame in series if frame.is_image]
    first = next((frame for frame in images if not frame.damage), (images or series)[0])
    if problem := meaning.subject_problem(first):
        return [replace(_described(first, len(images)), problem=problem)]
    if meaning.is_film(first):
        return [_film(frames) for frames in _grouped(images, lambda frame: frame.path).values()]

    damage = min((frame.damage for frame in images if frame.damage), default="")
    parts, loose = _parts([frame for frame in images if not frame.damage] or images)
    candidates = [_scan(frames, is_part=len(parts) + bool(loose) > 1, damage=damage) for frames in parts]
    if loose:
        localizer = _described(loose[0], len(loose), "localizer")
        purpose = meaning.purpose_of(loose[0].tags) or f"{LOCALIZER} in several planes"
        candidates.append(replace(localizer, problem=_not_anatomical(purpose)))
    return candidates


def _parts(frames: list[Frame]) -> tuple[list[list[Frame]], list[Frame]]:
    """The stacks of a series, and apart from them the frames of any plane that has just a few."""
    planes: dict[tuple[float, ...], list[Frame]] = {}
    for cosines, members in _grouped(frames, orientation_of).items():
        # The cap keeps a series with thousands of planes, such as a rotating projection, from taking quadratic time.
        alike = (known for known in itertools.islice(planes, 16) if _is_parallel(known, cosines))
        planes.setdefault(next(alike, cosines), []).extend(members)
    parts: list[list[Frame]] = []
    loose: list[Frame] = []
    for members in planes.values():
        if len(planes) > 1 and len(members) <= FEW_SLICES:
            loose += members
        else:
            parts += _grouped(members, _contrast_key).values()
    return parts, loose


def _is_parallel(first: tuple[float, ...], second: tuple[float, ...]) -> bool:
    return len(first) == len(second) and all(abs(a - b) < _SAME_DIRECTION for a, b in zip(first, second, strict=True))


def _contrast_key(frame: Frame) -> tuple[object, ...]:
    """Frames that differ in any of these are different images, even at different positions."""
    tags = frame.tags
    return (
        frame.shape,
        tuple(round(length, 2) for length in tags.numbers("PixelSpacing")),
        round(meaning.echo_time(tags), 1),
        tuple(meaning.image_type(tags)[2:]),
        tags.text("ComplexImageComponent"),
    )


def _described(frame: Frame, images: int, *identity: object) -> Candidate:
    tags = frame.tags
    number = int(min(abs(tags.number("SeriesNumber")), 2**31))
    return Candidate(
        id=f"{number}-{fingerprint(_series_key(frame), identity)}",
        description=meaning.name_of(tags) or f"Series {number}",
        images=images,
        modality=meaning.modality_of(tags),
        regions=meaning.regions_of(tags),
        date=study_date(tags),
        number=number,
        patient=patient_of(tags),
    )


def _not_anatomical(purpose: str) -> str:
    return f"It is {purpose}, and not an anatomical scan that a task can use."


def _film(frames: list[Frame]) -> Candidate:
    frame, tags = frames[0], frames[0].tags
    is_raw = tags.text("PresentationIntentType") == "FOR PROCESSING"
    return replace(
        _described(frame, len(frames), file_fingerprint(frame.path)),
        form=Form.FILM,
        load=partial(load_unplaced, frames),
        problem="" if frame.damage else size_problem(*frame.shape, len(frames)),
        damage=frame.damage or encoding_problem(frame),
        view=meaning.view_of(tags),
        original=not is_raw,
        instance=tags.number("InstanceNumber"),
        warnings=("The film is the detector's raw data, not processed for viewing.",) if is_raw else (),
    )


def _scan(frames: list[Frame], *, is_part: bool, damage: str) -> Candidate:
    first, tags = frames[0], frames[0].tags
    candidate = replace(
        _described(first, len(frames), _contrast_key(first), orientation_of(first)),
        form=Form.VOLUME,
        weighting=meaning.weighting_in(tags),
        original=meaning.image_type(tags)[0] != "DERIVED",
        damage=damage or encoding_problem(first),
    )
    if is_part:
        details = [f"TE {echo:g} ms"] if (echo := meaning.echo_time(tags)) else []
        details += meaning.image_type(tags)[2:3]
        candidate = replace(candidate, description=printable(f"{candidate.description} ({', '.join(details)})"))
    if purpose := meaning.purpose_of(tags):
        return replace(candidate, problem=_not_anatomical(purpose))
    if candidate.damage:
        return candidate
    if problem := size_problem(*first.shape, len(frames)):
        return replace(candidate, problem=problem)
    try:
        return _placed(candidate, frames)
    except Refused as refusal:
        return replace(candidate, problem=str(refusal))


def _placed(candidate: Candidate, frames: list[Frame]) -> Candidate:
    if not orientation_of(frames[0]):
        return replace(candidate, form=Form.SLICES, load=partial(load_unplaced, frames), warnings=(_UNPLACED,))
    stack = stack_of(frames)
    candidate = replace(candidate, images=len(stack.frames))
    if len(stack.frames) > FEW_SLICES:
        candidate = replace(candidate, damage=stack.spacing_problem())
        if (affine := stack.affine()) is not None:
            load = partial(load_volume, stack, affine, candidate.weighting)
            warnings = () if stack.pixel_spacing else (_UNSIZED,)
            return replace(candidate, grid=grid_of(affine, stack.shape), load=load, warnings=warnings)
    return replace(candidate, form=Form.SLICES, load=partial(load_slices, stack))
