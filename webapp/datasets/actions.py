from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.db import transaction

from federation.checkins import OPEN
from webapp.datasets.models import Dataset, Status
from webapp.errors import Conflict
from webapp.events.actions import publish
from webapp.events.models import Topic
from webapp.uploads import Upload, stored


def upload_dataset(name: str, task: str, files: Sequence[Upload], paths: Sequence[str]) -> Dataset:
    dataset = Dataset(name=name, task=task)
    with stored(files, paths, dataset.folder), transaction.atomic():
        dataset.save(force_insert=True)
        dataset.enqueue()
        _changed(dataset)
    return dataset


@transaction.atomic
def retry(dataset: Dataset) -> Dataset:
    dataset = Dataset.objects.select_for_update().get(pk=dataset.pk)
    if not dataset.needs_retry:
        raise Conflict(f"Only a failed or outdated import can be made again, and this one is {dataset.status}.")
    dataset.status, dataset.reason = Status.QUEUED, ""
    dataset.save()
    dataset.enqueue()
    _changed(dataset)
    return dataset


@transaction.atomic
def delete(dataset: Dataset) -> None:
    """Delete a dataset with its files and all that was prepared from them."""
    if dataset.enrollments.filter(run_status__in=OPEN).exists():
        raise Conflict("A run that has not ended uses this dataset. Withdraw from it first.")
    folder = dataset.folder
    publish(Topic.DATASETS, dataset.id, "deleted")
    dataset.delete()
    transaction.on_commit(lambda: settings.HOME.cache.remove_with(folder))


@transaction.atomic
def report(dataset: Dataset, **changes: Any) -> None:
    dataset.advance(**changes)
    _changed(dataset)


def _changed(dataset: Dataset) -> None:
    publish(Topic.DATASETS, dataset.id, "dataset", status=dataset.status, done=dataset.done, total=dataset.total)
