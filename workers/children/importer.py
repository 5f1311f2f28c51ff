"""Previewing and importing datasets."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from inference.datasets.archives import unpack_in_place
from inference.datasets.batches import Batch
from inference.datasets.examining import Examined, Prepare, examine
from inference.datasets.ledger import Ledger
from inference.datasets.listing import Entry, Listing
from inference.datasets.selection import Selection, select
from inference.datasets.sources import list_path
from inference.datasets.summary import summarize
from inference.scans import ScanKind, Study
from inference.tasks import TASKS
from webapp.home import Home
from workers.children.loop import Report


@dataclass(frozen=True)
class Work:
    home: Home
    task: str
    batch: Batch
    entries: list[Entry] | None  # clinicians' studies, or None to read what was uploaded
    same_dataset: Sequence[Batch]
    same_kind: Sequence[Batch]

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.home / "splits.json")


def preview(report: Report, work: Work, fatal: dict[int, str]) -> dict[str, object]:
    return _findings(work, _select(work, _examine(report, work, fatal)))


def import_batch(report: Report, work: Work, fatal: dict[int, str]) -> dict[str, object]:
    from inference import pipeline, preprocessing  # these load torch, which a preview does without

    kind, cache = TASKS[work.task].kind, work.home.cache
    if kind is not ScanKind.MEASURES:
        preprocessing.warm()  # so that missing weights are not blamed on a study

    def prepare(entry: Entry, study: Study) -> Path:
        return pipeline.prepare_cached(study, kind, cache, work.batch.prepared(entry.origin))

    examined = _examine(report, work, fatal, prepare)
    work.batch.folder.mkdir(parents=True, exist_ok=True)
    with work.ledger.lock:
        selection = _select(work, examined)
        work.ledger.record(selection, work.batch)
    cache.remove(set(work.batch.prepared().rglob("*.safetensors")) - {one.look.prepared for one in selection.kept})
    return _findings(work, selection)


def _examine(report: Report, work: Work, fatal: dict[int, str], prepare: Prepare | None = None) -> Examined:
    task = TASKS[work.task]
    if work.entries is None:
        unpack_in_place(work.batch.folder / "files")
    listing = list_path(work.batch.folder / "files", task) if work.entries is None else Listing(work.entries)
    return examine(listing, task, report, prepare, fatal)


def _select(work: Work, examined: Examined) -> Selection:
    secret = work.home.key("pseudonyms").read_bytes()
    return select(examined, secret, work.ledger.history(work.same_dataset, work.same_kind))


def _findings(work: Work, selection: Selection) -> dict[str, object]:
    """The fields of the dataset's row."""
    earlier = {member.example.patient for batch in work.same_dataset for member in batch.members()}
    return {
        **asdict(summarize(selection.counted, TASKS[work.task])),
        "patients_in_all": len(earlier | {one.place.group for one in selection.kept}),
        "unidentified": selection.unidentified,
        "near_duplicates": selection.near_duplicates,
        "notes": selection.notes,
        "skipped": selection.skipped,
        "reason": "" if selection.kept else selection.why_empty,
    }
