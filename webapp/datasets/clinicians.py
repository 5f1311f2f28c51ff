"""Datasets of the studies that clinicians have labeled, and what becomes of them when such a label goes."""

from dataclasses import asdict
from typing import Any

from django.conf import settings

from inference.datasets.listing import Entry
from inference.datasets.summary import summarize
from inference.tasks import TASKS
from webapp.datasets.models import UNDER_WAY, Dataset, Status
from webapp.datasets.progress import assemble, check_not_measured, queue
from webapp.errors import Conflict
from webapp.studies.labels import labeled_studies
from webapp.studies.models import Label, Study


def entries_of(dataset: Dataset) -> list[Entry]:
    chosen = set(dataset.labeled.values_list("pk", flat=True))
    return [
        Entry(
            0,
            f"Study {one.id}",
            (one.folder,),
            one.patient_id,
            one.labels,
            None,
            one.age,
            one.sex,
            series=one.series,
            origin=str(one.id),
        )
        for one in labeled_studies(dataset.task)
        if one.id in chosen
    ]


def forget_study(instance: Label, origin: object, **_: Any) -> None:
    """Before a label is deleted, take its study out of that task's datasets, or out of all if the study goes too."""
    holding = instance.study.datasets.select_for_update()
    datasets = list(holding if isinstance(origin, Study) else holding.filter(task=instance.task))
    if used := next((one.whole for one in datasets if one.preprocessing is not None and one.in_use), None):
        raise Conflict(f"A run is training on {used}, which holds this study. Wait for it, or have an admin withdraw.")
    for dataset in datasets:
        check_not_measured(dataset)
    study = str(instance.study_id)
    for dataset in datasets:
        dataset.labeled.remove(instance.study)
        dataset.skips.filter(file=f"Study {study}").delete()
        if dataset.status in (*UNDER_WAY, Status.PREVIEWED):  # it starts over, and the cache spares it the work done
            dataset.previewed = False
            queue(dataset)
        dataset.batch.forget(study)
        if dataset.preprocessing is not None:
            Dataset.objects.filter(pk=dataset.pk).update(
                **asdict(summarize(dataset.batch.counted(), TASKS[dataset.task]))
            )
            assemble(dataset.whole)
        settings.HOME.cache.remove_with(dataset.batch.prepared(study))
