"""The steps from a study's files to its scan: gather, describe, choose, and decode only what was chosen."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from inference.errors import Refused
from inference.reading.candidates import Candidate
from inference.reading.choosing import ANY_TASK, RULES, Rule
from inference.reading.dicom.frames import read_frames
from inference.reading.dicom.patients import mixed_patients
from inference.reading.dicom.series import dicom_candidates
from inference.reading.failures import refusing_damage
from inference.reading.files import File, gather, is_cd
from inference.reading.formats import Format
from inference.reading.measures import read_person
from inference.reading.pictures import picture_candidates
from inference.reading.volumes import volume_candidates
from inference.scans import Patient, Scan, ScanKind, Series, Study, Volume, Weighting

_REASONS_SHOWN = 4


def read_study(paths: Sequence[Path], kind: ScanKind | None = None, series: str | None = None) -> Study:
    """Read the files, folders and zips that together are one study, or raise `Refused`.

    `kind` is what the task needs, or None for the best series of any kind. `series` is the id of one to use instead.
    """
    # Overflow yields values that are not finite, and those are dealt with once, at the end.
    with refusing_damage("The study"), tempfile.TemporaryDirectory() as temporary, np.errstate(all="ignore"):
        files, scratch = gather(paths, Path(temporary))
        if kind is ScanKind.MEASURES:
            return read_person([file.path for file in files], series)
        rule = ANY_TASK if kind is None else RULES[kind]
        frames = read_frames([file.path for file in files if file.format is Format.DICOM], scratch)
        found = dicom_candidates(frames) + volume_candidates(files)
        found += _pictures(files, rule, beside_scans=any(candidate.images for candidate in found))
        if not found:
            raise Refused(_nothing_found(files))
        by_id = {candidate.id: candidate for candidate in sorted(found, key=lambda c: (c.number, c.description, c.id))}
        return _read_chosen(list(by_id.values()), rule, series, mixed_patients(frames))


def _pictures(files: Sequence[File], rule: Rule, *, beside_scans: bool) -> list[Candidate]:
    """Beside real scans, plain images are previews, or the buttons of a CD's viewer."""
    paths = [file.path for file in files if file.format is Format.PICTURE]
    if not beside_scans:
        return picture_candidates(paths, stacked=rule.stacks_pictures)
    if not paths or is_cd(file.path for file in files):
        return []
    reason = "Plain images that come with a scan are taken for previews. To analyse them, send them alone."
    return [Candidate("pictures", "PNG, JPEG or TIFF files", len(paths), problem=reason)]


def _nothing_found(files: Sequence[File]) -> str:
    if any(file.format is Format.OTHER_ARCHIVE for file in files):
        return "Only zip archives can be opened. Unpack this one and send its files, or pack them as a zip."
    if is_cd(file.path for file in files):
        return "A DICOMDIR is only the index of a CD. Send the whole folder that it is in."
    return "No scan was found. Send DICOM, NIfTI, Analyze, MGZ, PNG, JPEG or TIFF files, or a folder or zip of them."


def _read_chosen(candidates: list[Candidate], rule: Rule, wanted: str | None, mixed: str) -> Study:
    objections = {candidate.id: candidate.problem or rule.objection(candidate) for candidate in candidates}
    suited = [candidate for candidate in candidates if not objections[candidate.id]]
    suited.sort(key=lambda candidate: (candidate.date, rule.rank(candidate)), reverse=True)
    faults = {candidate.id: objections[candidate.id] or candidate.damage for candidate in candidates}
    if mixed:
        none = " None of its series could be analysed in any case." if all(faults.values()) else ""
        faults = {id: fault or "The study mixes patients." for id, fault in faults.items()}
        raise Refused(mixed + none, _listing(candidates, faults, rule))

    chosen = None
    try:
        chosen = _asked_for(candidates, wanted) if wanted else _best(suited, rule, faults)
        if faults[chosen.id] or chosen.load is None:
            raise Refused(faults[chosen.id])
        with refusing_damage("The scan"):
            scan = chosen.load()
        warnings = [*chosen.warnings, *rule.cautions(chosen), *_check_values(scan)]
    except Refused as refusal:
        if chosen:
            faults[chosen.id] = str(refusal)
        raise Refused(str(refusal), _listing(candidates, faults, rule)) from refusal.__cause__
    if not wanted:
        warnings += _rivals(chosen, suited)
    listing = _listing(candidates, faults, rule, chosen, by_hand=bool(wanted))
    return Study(scan, chosen.patient or Patient(), listing, tuple(warnings))


def _asked_for(candidates: Sequence[Candidate], wanted: str) -> Candidate:
    for candidate in candidates:
        if candidate.id == wanted:
            return candidate
    raise Refused("The study has no series with that id. Choose one from its list.")


def _best(suited: Sequence[Candidate], rule: Rule, faults: dict[str, str]) -> Candidate:
    if not suited:
        reasons = list(dict.fromkeys(faults.values()))
        if len(faults) == 1:
            raise Refused(f"This scan cannot be used. {reasons[0]}")
        shown = " ".join(f"({number}) {reason}" for number, reason in enumerate(reasons[:_REASONS_SHOWN], start=1))
        raise Refused(f"None of the study's {len(faults)} series can be used. {shown}")
    best = suited[0]
    if best.patient is None and len(suited) > 1 and rule.rank(suited[1]) == rule.rank(best):
        raise Refused(
            f"There are {len(suited)} separate scans, with no tags to tell which is meant or whose they are. "
            "Choose one, or send each as a study of its own."
        )
    return best


def _rivals(chosen: Candidate, suited: Sequence[Candidate]) -> list[str]:
    """Warnings for a choice that the clinician may not expect."""
    if any(other.date != chosen.date for other in suited if other.date):
        return ["The files hold examinations from several dates. The newest that suits the task was used."]
    if len(suited) > 1 and chosen.patient is None:
        return [f"Of {len(suited)} scans without tags, {chosen.description} was used. Check that it is the one meant."]
    if len(suited) > 1 and chosen.images == 1:
        return [f"Of {len(suited)} separate images that suit the task, one was used. You can choose another."]
    return []


def _check_values(scan: Scan) -> list[str]:
    """Refuse a blank scan, and replace the voxels that are not numbers, which some tools write outside the brain."""
    warnings = []
    arrays = (scan.voxels,) if isinstance(scan, Volume) else scan.images
    ranges = [(array.min(), array.max()) for array in arrays]
    if not np.isfinite(ranges).all():
        for array in arrays:
            np.nan_to_num(array, copy=False, posinf=0, neginf=0)
        ranges = [(array.min(), array.max()) for array in arrays]
        warnings.append("Some of the scan's values were not finite numbers, and were set to 0.")
    if all(low == high for low, high in ranges):
        raise Refused("The scan is blank: all of its pixels have one value. Export it again.")
    return warnings


def _listing(
    candidates: Sequence[Candidate],
    faults: dict[str, str],
    rule: Rule,
    chosen: Candidate | None = None,
    *,
    by_hand: bool = False,
) -> tuple[Series, ...]:
    def reason(candidate: Candidate) -> str:
        if chosen is None:
            return "It can be chosen."
        if by_hand:
            return "It was chosen by hand." if candidate is chosen else "Another series was chosen by hand."
        if candidate is chosen:
            return f"It is the best match. The preference is for {rule.preference}."
        if candidate.date < chosen.date:
            return "It belongs to an earlier examination."
        what = "" if candidate.weighting is Weighting.UNKNOWN else f"It is {candidate.weighting}. "
        return f"{what}Another series matches at least as well. The preference is for {rule.preference}."

    return tuple(
        Series(
            id=candidate.id,
            description=candidate.description,
            modality=candidate.modality,
            images=candidate.images,
            used=candidate is chosen,
            usable=not faults[candidate.id],
            reason=faults[candidate.id] or reason(candidate),
        )
        for candidate in candidates
    )
