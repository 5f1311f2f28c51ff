import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import PurePosixPath
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction

from inference.errors import Refused
from inference.results import Outcome, Result
from inference.scans import Patient
from inference.tables.cells import real_id
from webapp.accounts.models import User
from webapp.errors import Conflict
from webapp.events.actions import publish
from webapp.events.models import Topic
from webapp.global_models.serving import find, served_version
from webapp.studies.labels import agreement, checked_labels, model_answer
from webapp.studies.listing import restate
from webapp.studies.models import Analysis, Label, Status, Study
from webapp.uploads import Upload, places_of, stored


class _Repeated(Exception):
    def __init__(self, study: Study) -> None:
        self.study = study


def upload_study(
    user: User, idempotency_key: str, task: str, files: Sequence[Upload], paths: Sequence[str], **details: Any
) -> tuple[Study, bool]:
    """Store a study and queue its analysis. Returns the study, and whether an earlier upload had already made it."""
    places = places_of(files, paths)
    top = PurePosixPath(os.path.commonpath(places))
    content = _hash(sorted((str(place.relative_to(top)), f.digest) for place, f in zip(places, files, strict=True)))
    study = Study(uploader=user, idempotency_key=idempotency_key, task=task, content=content, **details)
    study.fingerprint = _hash([task, content, details])
    study.source = _storable(top.name)
    study.patient_id = study.typed_patient_id = real_id(study.patient_id)
    try:
        with stored(files, paths, study.folder), transaction.atomic():
            # A retry may arrive while its first try is being stored.
            User.objects.select_for_update(no_key=True).get(pk=user.pk)
            if earlier := _earlier_upload(study):
                raise _Repeated(earlier)
            study.save(force_insert=True)
            _queue(study, task, "")
    except _Repeated as repeated:
        return (repeated.study if idempotency_key else _brought_up_to_date(repeated.study)), True
    return study, False


def _earlier_upload(study: Study) -> Study | None:
    if not study.idempotency_key:
        return Study.objects.filter(content=study.content, fingerprint=study.fingerprint, task=study.task).first()
    earlier = Study.objects.filter(uploader=study.uploader, idempotency_key=study.idempotency_key).first()
    if earlier and earlier.fingerprint != study.fingerprint:
        raise Conflict("This Idempotency-Key was used for a different upload. Give each its own key.")
    return earlier


@transaction.atomic
def _brought_up_to_date(study: Study) -> Study:
    """Whoever sends a study again gets what a first upload would get now, and not an old model's result."""
    latest = _locked_latest(study)
    if not latest.under_way and (latest.status == Status.FAILED or latest.served != served_version(latest.task)):
        _queue(latest.study, latest.task, latest.chosen_series)
    return latest.study


@transaction.atomic
def analyse_again(study: Study, task: str | None = None, series: str | None = None) -> Study:
    """Queue another analysis, for another task or series or with the newest model. Earlier ones are kept."""
    latest = _finished_latest(study)
    task = task or latest.task
    if series is None:
        series = latest.chosen_series if task == latest.task else ""
    _queue(latest.study, task, series)
    return latest.study


@transaction.atomic
def label_study(
    study: Study, clinician: User, *, agree: bool = False, labels: Sequence[str] = (), seen: UUID | None = None
) -> Label:
    """Agree with the latest result, or say what the study shows. It replaces an earlier label for that task."""
    analysis = _finished_latest(study)
    if seen not in (None, analysis.pk):
        raise Conflict("This study has been analysed again since. Look at its latest result, and label that.")
    answer = model_answer(analysis)
    if agree and labels:
        raise Refused("Either agree or give labels, not both.")
    if agree and answer is None:
        raise Conflict("This result has no definite answer to agree with. Give the labels instead.")
    given = answer if agree and answer is not None else checked_labels(analysis.definition, labels)
    fields = {"analysis": analysis, "labels": given, "agrees": agreement(analysis, given), "clinician": clinician}
    # Deleting a label takes its study out of that task's datasets.
    earlier = study.labels.filter(task=analysis.task).first()
    if earlier and (earlier.labels, earlier.analysis.chosen_series) != (given, analysis.chosen_series):
        earlier.delete()
    label, _ = Label.objects.update_or_create(study=study, task=analysis.task, defaults=fields)
    _changed(analysis)
    return label


@transaction.atomic
def remove_label(study: Study) -> None:
    analysis = _locked_latest(study)
    study.labels.filter(task=analysis.task).delete()
    _changed(analysis)


@transaction.atomic
def delete(study: Study) -> None:
    """Delete a study with its files, analyses and labels, and all that was prepared from it."""
    # In the order that a worker takes its locks: the analysis, the study, and last the events' counter.
    list(study.analyses.select_for_update(no_key=True))
    _locked(study).delete()
    publish(Topic.STUDIES, study.id, "deleted")
    transaction.on_commit(lambda: settings.HOME.cache.remove_with(study.folder))


@transaction.atomic
def report_stage(analysis: Analysis, stage: str) -> None:
    analysis.advance(status=Status.RUNNING, stage=stage)
    _changed(analysis)


@transaction.atomic
def finish(analysis: Analysis, outcome: Outcome) -> None:
    analysis.advance()  # the study may have been deleted
    result = outcome.result
    if outcome.patient:
        result = replace(result, warnings=(*_adopt(analysis.study, outcome.patient), *result.warnings))
    analysis.advance(
        status=result.status,
        stage="",
        result=asdict(result),
        model=result.model or "",
        verdict=result.verdict or "",
        score=_leading_score(result),
        warned=_is_warned(result),
        series=[asdict(one) for one in outcome.series],
        prepared=outcome.prepared,
        heat=outcome.heat,
        slices=outcome.slices,
        oriented=outcome.oriented,
    )
    _changed(analysis)


def _is_warned(result: Result) -> bool:
    model = find(result.model or "")
    return bool(set(result.warnings) - set(model.card.notes if model else ()))


def _leading_score(result: Result) -> float | None:
    return max((finding.score for finding in result.findings), default=result.scores.get("gap"))


def _adopt(study: Study, patient: Patient) -> list[str]:
    """What the files say of the patient replaces what was typed. Returns a warning if they name someone else."""
    typed = study.typed_patient_id
    study.patient_id = real_id(_storable(patient.id)) or typed
    study.patient_name = _storable(patient.name)
    study.age = study.age if patient.age is None else patient.age
    study.sex = patient.sex or study.sex
    study.save(update_fields=["patient_id", "patient_name", "age", "sex"])
    if typed and typed != study.patient_id:
        return [f"The upload named patient {typed}, but the files belong to {study.patient_id}. Check which is meant."]
    return []


def _storable(text: str) -> str:
    return "".join(filter(str.isprintable, text))[:200]


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _locked(study: Study) -> Study:
    locked = Study.objects.select_for_update(no_key=True).filter(pk=study.pk).first()
    if not locked:
        raise Conflict("This study has just been deleted.")
    return locked


def _locked_latest(study: Study) -> Analysis:
    locked = _locked(study)
    return locked.analyses.get(pk=locked.latest_id or "")


def _finished_latest(study: Study) -> Analysis:
    if (latest := _locked_latest(study)).under_way:
        raise Conflict("This study is still being analysed. Wait for that result.")
    return latest


def _queue(study: Study, task: str, series: str) -> None:
    study.latest = Analysis.objects.create(study=study, task=task, chosen_series=series)
    study.save(update_fields=["latest"])
    study.latest.enqueue()
    _changed(study.latest)


def _changed(latest: Analysis) -> None:
    restate(latest.study, latest)
    publish(Topic.STUDIES, latest.study_id, "analysis", status=latest.status, stage=latest.stage)
