import threading
import time
from collections import Counter
from contextlib import closing
from typing import Any

from django.conf import settings

from inference.errors import Refused
from webapp.datasets.actions import report
from webapp.datasets.models import Dataset, Status
from workers.supervision import RENEW_SECONDS, Child, ChildFailed
from workers.tasks.leased import BACKGROUND, MEMORY_CAP, task_for

STEP_SECONDS = 3600  # the longest step is the first, which unpacks the whole archive
MOST_FAILURES = 20  # beyond this, the fault is not in the studies
_turn = threading.Lock()  # each import loads SAM, so a worker does one at a time


@task_for(Dataset)
def import_dataset(dataset: Dataset) -> None:
    while not _turn.acquire(timeout=RENEW_SECONDS):
        dataset.advance()
    try:
        report(dataset, status=Status.RUNNING)
        report(dataset, status=Status.READY, **_import(dataset))
    except Refused as refusal:
        report(dataset, status=Status.REFUSED, reason=str(refusal))
    except ChildFailed as error:
        report(dataset, status=Status.FAILED, reason=str(error))
    finally:
        _turn.release()
        if not Dataset.objects.filter(pk=dataset.pk).exists():  # deleted while the child was still writing
            settings.HOME.cache.remove_with(dataset.folder)


def _import(dataset: Dataset) -> Any:
    """A study that brings the child down twice is skipped. The cache spares each new child the work already done."""
    failures: Counter[int] = Counter()
    fatal: dict[int, str] = {}  # reasons, by position in the table
    position: int | None = None
    shown = 0.0

    def progress(done: int, total: int) -> None:
        nonlocal position, shown
        position = done if done < total else None
        if time.monotonic() - shown > 1:
            shown = time.monotonic()
            report(dataset, done=done, total=total)

    where = {"folder": dataset.folder, "manifest": dataset.manifest, "home": settings.HOME}
    with closing(Child("workers.children.importer", memory=MEMORY_CAP, environment=BACKGROUND)) as child:
        while True:
            position = None
            arguments = {**where, "task": dataset.task, "fatal": fatal}
            try:
                return child.call(
                    "import_dataset", arguments, renew=dataset.advance, progress=progress, patience=STEP_SECONDS
                )
            except ChildFailed as error:
                if position is None or failures.total() >= MOST_FAILURES:
                    raise
                failures[position] += 1
                if failures[position] > 1:
                    fatal[position] = str(error)
