"""A dataset's steps from queued to ready, as its worker reports them."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from django.db import transaction
from django.utils import timezone

from inference.datasets.summary import summarize
from inference.examples import save_manifest
from inference.prepared import VERSION
from inference.tasks import TASKS
from webapp.datasets.models import Dataset, Skip, Status
from webapp.errors import Conflict
from webapp.events.actions import publish
from webapp.events.models import Topic
from webapp.global_models.serving import is_measuring

IN_USE = "A run that has not ended uses this dataset, so it cannot change. Wait for that run, or withdraw from it."
_LONGEST = 2000  # characters of a skipped file's name or reason


def queue(dataset: Dataset) -> None:
    dataset.status, dataset.reason, dataset.done, dataset.total = Status.QUEUED, "", 0, 0
    dataset.save()
    dataset.enqueue()
    _changed(dataset)


@transaction.atomic
def report(dataset: Dataset, **changes: Any) -> None:
    dataset.advance(**changes)
    _changed(dataset)


def check_not_measured(dataset: Dataset) -> None:
    """A model whose check loses its studies midway would be held back."""
    if dataset.preprocessing is not None and is_measuring(dataset.task):
        raise Conflict(f"A model is being checked on {dataset.whole}, so its studies must stay. Try again after that.")


def unconfirmed(dataset: Dataset) -> str:
    """What keeps a confirmed preview from being imported, or ""."""
    if dataset.unidentified and not dataset.distinct_patients:
        studies = f"{dataset.unidentified:,} of its studies"
        return f"No patient id is known for {studies}. Confirm that each is a different person, or add the ids."
    return IN_USE if dataset.in_use else ""


@transaction.atomic
def finish_preview(dataset: Dataset, findings: dict[str, Any]) -> None:
    """One that was confirmed in advance stays under way, unless it needs the admin after all."""
    _store(dataset, findings)
    if dataset.reason:
        report(dataset, status=Status.REFUSED)
    elif not dataset.confirmed:
        report(dataset, status=Status.PREVIEWED, previewed=True)
    elif reason := unconfirmed(dataset):
        report(dataset, status=Status.PREVIEWED, previewed=True, reason=reason)
    else:
        report(dataset, status=Status.QUEUED, previewed=True)


@transaction.atomic
def finish_import(dataset: Dataset, findings: dict[str, Any]) -> None:
    _store(dataset, findings)
    whole = Dataset.objects.select_for_update().get(pk=dataset.whole.pk)
    if dataset.reason and dataset.preprocessing is None:
        report(dataset, status=Status.REFUSED)
    elif whole.in_use:  # it was enrolled while this was being prepared
        report(dataset, status=Status.PREVIEWED, reason=IN_USE)
    else:
        report(dataset, status=Status.ADDED if dataset.extends else Status.READY, preprocessing=VERSION)
        assemble(whole)


def assemble(dataset: Dataset) -> None:
    """Write a dataset's manifest and figures from its batches."""
    counted = [study for one in dataset.imported_batches() for study in one.batch.counted()]
    save_manifest(dataset.manifest, [example for example, _ in counted])
    summary = summarize(counted, TASKS[dataset.task])
    changes = {**asdict(summary), "patients_in_all": summary.patients, "updated": timezone.now()}
    Dataset.objects.filter(pk=dataset.pk).update(**changes)
    dataset.refresh_from_db()
    _changed(dataset)


def _store(dataset: Dataset, findings: dict[str, Any]) -> None:
    skips = [
        Skip(
            dataset=dataset, line=one["line"], cause=one["cause"], file=_text(one["file"]), reason=_text(one["reason"])
        )
        for one in findings["skipped"]
    ]
    texts = {"reason": _text(findings["reason"]), "notes": [_text(note) for note in findings["notes"]]}
    dataset.advance(**findings | texts | {"skipped": dict(Counter(skip.cause for skip in skips))})
    dataset.skips.all().delete()
    Skip.objects.bulk_create(skips, batch_size=1000)


def _text(text: str) -> str:
    """It quotes a table's cells, and PostgreSQL stores no NUL."""
    return text[:_LONGEST].replace("\0", "?")


def _changed(dataset: Dataset) -> None:
    publish(Topic.DATASETS, dataset.id, "dataset", status=dataset.status, done=dataset.done, total=dataset.total)
