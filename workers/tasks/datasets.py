import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from django.conf import settings

from inference.errors import Refused
from webapp.datasets.clinicians import entries_of
from webapp.datasets.models import Dataset, Status
from webapp.datasets.progress import finish_import, finish_preview, report
from workers.supervision import RENEW_SECONDS, Child, ChildFailed
from workers.tasks.leased import BACKGROUND, MEMORY_CAP, task_for

STEP_SECONDS = 3600  # the longest steps unpack the whole archive, and search for near-duplicates
MOST_FAILURES = 20  # beyond this, the fault is not in the studies
# Each import loads SAM, so a worker does one at a time. A preview does not wait for it.
_TURNS = {"preview": threading.Lock(), "import_batch": threading.Lock()}


@task_for(Dataset)
def import_dataset(dataset: Dataset) -> None:
    try:
        if not dataset.previewed:
            with _turn(dataset, "preview"):
                finish_preview(dataset, _call(dataset, "preview"))
        if dataset.status in (Status.QUEUED, Status.RUNNING):
            with _turn(dataset, "import_batch"):
                finish_import(dataset, _call(dataset, "import_batch"))
    except Refused as refusal:
        report(dataset, status=Status.REFUSED, reason=str(refusal))
    except ChildFailed as error:
        report(dataset, status=Status.FAILED, reason=str(error))
    finally:
        if not Dataset.objects.filter(pk=dataset.pk).exists():  # deleted while the child was still writing
            settings.HOME.cache.remove_with(dataset.folder)


@contextmanager
def _turn(dataset: Dataset, step: str) -> Iterator[None]:
    while not _TURNS[step].acquire(timeout=RENEW_SECONDS):
        dataset.advance()
    try:
        report(dataset, status=Status.RUNNING, done=0, total=0)
        yield
    finally:
        _TURNS[step].release()


def _call(dataset: Dataset, step: str) -> Any:
    """A study that brings the child down twice is skipped. The cache spares each new child the work already done."""
    failures: Counter[int] = Counter()
    fatal: dict[int, str] = {}  # reasons, by position in the listing
    position: int | None = None
    shown = 0.0

    def progress(done: int, total: int) -> None:
        nonlocal position, shown
        position = done if done < total else None
        if position is None or time.monotonic() - shown > 1:
            shown = time.monotonic()
            report(dataset, done=done, total=total)

    work = {
        "home": settings.HOME,
        "task": dataset.task,
        "batch": dataset.batch,
        "entries": entries_of(dataset) if dataset.from_studies else None,
        "same_dataset": [one.batch for one in dataset.whole.imported_batches() if one != dataset],
        "same_kind": [one.batch for one in dataset.of_same_kind()],
    }
    with closing(Child("workers.children.importer", memory=MEMORY_CAP, environment=BACKGROUND)) as child:
        while True:
            position = None
            try:
                arguments = {"work": work, "fatal": fatal}
                return child.call(step, arguments, renew=dataset.advance, progress=progress, patience=STEP_SECONDS)
            except ChildFailed as error:
                if position is None or failures.total() >= MOST_FAILURES:
                    raise
                failures[position] += 1
                if failures[position] > 1:
                    fatal[position] = str(error)
