"""Opening each study of a listing, to learn whether it can be read, whose it is and what it resembles."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from inference.cache import content_name
from inference.datasets.listing import Cause, Entry, Listing, Skipped
from inference.errors import Refused
from inference.prepared import Prepared
from inference.reading import read_study
from inference.reading.measures import study_of
from inference.scans import ScanKind, Study, Volume, Weighting
from inference.tables.cells import patient_key

Progress = Callable[[int, int], None]
Prepare = Callable[[Entry, Study], Path]

_TELLING = 10  # with fewer measures than this, two people may have the same


@dataclass(frozen=True, eq=False)
class Look:
    entry: Entry  # with what the study's own tags add to it
    content: str  # the same for the same pixels or measures
    weighting: Weighting
    prepared: Path | None = None  # None in a preview
    slices: int = 0


@dataclass(frozen=True)
class Examined:
    looks: list[Look]
    skipped: list[Skipped]
    notes: list[str]


def examine(
    listing: Listing, kind: ScanKind, progress: Progress, prepare: Prepare | None = None, fatal: Mapping[int, str] = {}
) -> Examined:
    """`progress` is told the position of each entry before it is read. `fatal` gives reasons not to read some."""
    looks, skipped = [], list(listing.skipped)
    for position, entry in enumerate(listing.entries):
        progress(position, len(listing.entries))
        try:
            if position in fatal:
                raise Refused(fatal[position])
            looks.append(_look(entry, kind, prepare))
        except Refused as refusal:
            skipped.append(entry.skipped(Cause.UNREADABLE, str(refusal)))
    progress(len(listing.entries), len(listing.entries))
    return Examined(looks, skipped, listing.notes)


def _look(entry: Entry, kind: ScanKind, prepare: Prepare | None) -> Look:
    study = study_of(entry.measures) if entry.measures else read_study(entry.paths, kind, entry.series or None)
    patient = patient_key(entry.patient) or patient_key(study.patient.id)
    entry = replace(entry, patient=patient, age=entry.age or study.patient.age, sex=entry.sex or study.patient.sex)
    content = content_name(study, (patient or entry.place) if 0 < len(study.measures) < _TELLING else "")
    look = Look(entry, content, study.scan.weighting if isinstance(study.scan, Volume) else Weighting.UNKNOWN)
    if prepare is None:
        return look
    prepared = prepare(entry, study)
    return replace(look, prepared=prepared, slices=len(Prepared.load(prepared).images))
