"""Opening each study of a listing, to learn whether it can be read, whose it is and what it resembles."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from inference.cache import content_name
from inference.datasets.listing import Cause, Entry, Listing, Skipped
from inference.datasets.lookalikes import COMPARED, Thumbnails, thumbnail
from inference.errors import Refused
from inference.prepared import Prepared
from inference.reading import read_study
from inference.reading.measures import completed, study_of
from inference.scans import ScanKind, Study, Volume, Weighting
from inference.tables.cells import patient_key, real_id
from inference.tasks import Task

Progress = Callable[[int, int], None]
Prepare = Callable[[Entry, Study], Path]

_TELLING = 10  # with fewer measures than this, two people may have the same


@dataclass(frozen=True, eq=False)
class Look:
    entry: Entry  # with what the study's own tags add to it
    content: str  # the same for the same pixels or measures
    weighting: Weighting
    thumbnail: Thumbnails | None  # None for a kind that is not compared
    prepared: Path = Path()  # and no slices, in a preview
    slices: int = 0


@dataclass(frozen=True)
class Examined:
    kind: ScanKind
    looks: list[Look]
    skipped: list[Skipped]
    notes: list[str]


def examine(
    listing: Listing, task: Task, progress: Progress, prepare: Prepare | None = None, fatal: Mapping[int, str] = {}
) -> Examined:
    """`progress` is told the position of each entry before it is read. `fatal` gives reasons not to read some."""
    looks, skipped = [], list(listing.skipped)
    for position, entry in enumerate(listing.entries):
        progress(position, len(listing.entries))
        try:
            if position in fatal:
                raise Refused(fatal[position])
            look = _look(entry, task.kind, prepare)
            if task.estimates_age and look.entry.age is None:
                skipped.append(entry.skipped(Cause.INELIGIBLE, "It has no age."))
            else:
                looks.append(look)
        except Refused as refusal:
            skipped.append(entry.skipped(Cause.UNREADABLE, str(refusal)))
    progress(len(listing.entries), len(listing.entries))
    return Examined(task.kind, looks, skipped, listing.notes)


def _look(entry: Entry, kind: ScanKind, prepare: Prepare | None) -> Look:
    study = study_of(entry.measures) if entry.measures else read_study(entry.paths, kind, entry.series or None)
    study = completed(study, entry.age, entry.sex)
    written = entry.patient if entry.patient.isdigit() else real_id(entry.patient)  # a table may count from 0
    patient = patient_key(written) or patient_key(real_id(study.patient.id))
    trusted = study.patient if entry.origin else entry  # a clinician's study may show the age of another visit
    entry = replace(
        entry,
        patient=patient,
        age=trusted.age or study.patient.age,
        sex=trusted.sex or study.patient.sex,
        measures=study.measures,
    )
    content = content_name(
        study.measures or study.scan, (patient or entry.place) if 0 < len(study.measures) < _TELLING else ""
    )
    weighting = study.scan.weighting if isinstance(study.scan, Volume) else Weighting.UNKNOWN
    look = Look(entry, content, weighting, thumbnail(study.scan) if kind in COMPARED else None)
    if prepare is None:
        return look
    prepared = prepare(entry, study)
    return replace(look, prepared=prepared, slices=len(Prepared.load(prepared).images))
