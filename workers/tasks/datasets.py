import threading
from contextlib import closing

from django.conf import settings

from inference.errors import Refused
from webapp.datasets.actions import report
from webapp.datasets.models import Dataset, Status
from workers.supervision import RENEW_SECONDS, Child, ChildFailed
from workers.tasks.leased import BACKGROUND, MEMORY_CAP, STEP_SECONDS, task_for

UNPACKING_SECONDS = 6 * STEP_SECONDS  # the longest step is the first, which unpacks the whole archive
_turn = threading.Lock()  # each import loads SAM, so a worker does one at a time


@task_for(Dataset)
def import_dataset(dataset: Dataset) -> None:
    while not _turn.acquire(timeout=RENEW_SECONDS):
        dataset.advance()
    try:
        report(dataset, status=Status.RUNNING)
        with closing(Child("workers.children.engine", memory=MEMORY_CAP, environment=BACKGROUND)) as child:
            imported = child.call(
                "import_dataset",
                {"folder": dataset.folder, "manifest": dataset.manifest, "task": dataset.task, "home": settings.HOME},
                renew=dataset.advance,
                progress=lambda total, done: report(dataset, done=done, total=total),
                patience=UNPACKING_SECONDS,
            )
        report(dataset, status=Status.READY, **imported)
    except Refused as refusal:
        report(dataset, status=Status.REFUSED, reason=str(refusal))
    except ChildFailed as error:
        report(dataset, status=Status.FAILED, reason=f"The import stopped after {dataset.done} rows. {error}")
    finally:
        _turn.release()
