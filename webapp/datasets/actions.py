"""What an admin does to a dataset."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

from django.conf import settings
from django.db import transaction

from inference.errors import Refused
from inference.prepared import VERSION
from webapp.datasets.models import Dataset, Status
from webapp.datasets.progress import IN_USE, assemble, check_not_measured, queue, unconfirmed
from webapp.errors import Conflict
from webapp.events.actions import publish
from webapp.events.models import Topic
from webapp.studies.labels import labeled_studies
from webapp.uploads import Upload, stored


def start_import(
    files: Sequence[Upload],
    paths: Sequence[str],
    from_studies: bool,
    confirm: bool,
    distinct_patients: bool,
    name: str = "",
    task: str = "",
    extends: Dataset | None = None,
) -> Dataset:
    """Queue the preview of a new dataset, or of an addition to the one that it `extends`."""
    if bool(files) == from_studies:
        raise Refused("Send at least one file, or ask for the labeled studies, but not both.")
    if extends and task not in ("", extends.task):
        raise Refused(f"{extends} is a dataset for {extends.task}, not {task}.")
    if not extends and not (name and task):
        raise Refused("A new dataset needs a name and a task.")
    dataset = Dataset(name=name, task=task, extends=extends, from_studies=from_studies)
    dataset.confirmed, dataset.distinct_patients = confirm, distinct_patients
    with stored(files, paths, dataset.folder) if files else nullcontext(), transaction.atomic():
        if extends:
            _check_extensible(_locked(extends))
            dataset.name, dataset.task = name or f"Addition to {extends}"[:100], extends.task
        dataset.save(force_insert=True)
        if from_studies:
            dataset.labeled.set(_new_studies(dataset))
        queue(dataset)
    return dataset


def _check_extensible(dataset: Dataset) -> None:
    if dataset.status != Status.READY or dataset.needs_retry:
        raise Conflict("Studies can be added only to a dataset that is ready. Let its import finish, or make it again.")
    if dataset.additions.exclude(status=Status.ADDED).exists():
        raise Conflict("An earlier addition is still open. Confirm or discard it first.")


def _new_studies(dataset: Dataset) -> list[Any]:
    taken = {member.origin for one in dataset.whole.imported_batches() for member in one.batch.members()}
    if not (new := [study.id for study in labeled_studies(dataset.task) if str(study.id) not in taken]):
        raise Conflict(f"Clinicians have labeled no {'further ' * bool(dataset.extends)}study for this task.")
    return new


@transaction.atomic
def confirm(dataset: Dataset, distinct_patients: bool) -> Dataset:
    dataset = _locked(dataset)
    if dataset.status != Status.PREVIEWED:
        raise Conflict(f"Only a preview can be confirmed, and this dataset is {dataset.status}.")
    dataset.confirmed = True
    dataset.distinct_patients |= distinct_patients
    if reason := unconfirmed(dataset):
        raise Conflict(reason)
    queue(dataset)
    return dataset


@transaction.atomic
def retry(dataset: Dataset) -> Dataset:
    dataset = _locked(dataset)
    if not dataset.needs_retry:
        raise Conflict(f"Only a failed or outdated import can be made again, and this one is {dataset.status}.")
    if dataset.in_use:
        raise Conflict(IN_USE)
    for batch in {dataset, *dataset.imported_batches()}:
        if batch.status == Status.FAILED or batch.preprocessing != VERSION:
            queue(batch)
    return dataset


@transaction.atomic
def set_budget(dataset: Dataset, privacy_budget: float, private_only: bool) -> Dataset:
    """For enrollments from now on. An addition has no budget of its own."""
    dataset = _locked(dataset.whole)
    dataset.privacy_budget, dataset.private_only = privacy_budget, private_only
    dataset.save(update_fields=["privacy_budget", "private_only", "updated"])
    publish(Topic.DATASETS, dataset.id, "budget")
    return dataset


@transaction.atomic
def delete(dataset: Dataset) -> None:
    """Discard a preview, or delete a dataset with its additions, its files and all that was prepared from them."""
    # In the order that a worker takes its locks: an addition, its dataset, and last the events' counter.
    list(dataset.additions.select_for_update())
    dataset = _locked(dataset)
    is_part = dataset.extends and dataset.preprocessing is not None
    if (is_part or not dataset.extends) and dataset.in_use:
        raise Conflict(IN_USE)
    check_not_measured(dataset)
    for batch in (dataset, *dataset.additions.all()):
        transaction.on_commit(partial(settings.HOME.cache.remove_with, batch.folder))
    Dataset.objects.filter(pk=dataset.pk).delete()
    if is_part:
        assemble(dataset.whole)
    publish(Topic.DATASETS, dataset.id, "deleted")


def _locked(dataset: Dataset) -> Dataset:
    if not (locked := Dataset.objects.select_for_update().filter(pk=dataset.pk).first()):
        raise Conflict("This dataset has just been deleted.")
    return locked
