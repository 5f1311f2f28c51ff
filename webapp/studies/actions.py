import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from django.db import IntegrityError, transaction

from inference.errors import Refused
from inference.results import Outcome
from inference.scans import Patient
from inference.tasks import TASKS
from webapp.accounts.models import User
from webapp.errors import Conflict
from webapp.events.actions import publish
from webapp.events.models import Topic
from webapp.studies.labels import checked_labels, model_answer
from webapp.studies.models import UNDER_WAY, Analysis, Label, Status, Study
from webapp.uploads import Upload, stored


def upload_study(
    user: User, idempotency_key: str, task: str, files: Sequence[Upload], paths: Sequence[str], **details: Any
) -> Study:
    """Store a study and queue its analysis. Repeated with the same key, it returns the study that it made before."""
    request = json.dumps([task, sorted(file.digest for file in files), details], sort_keys=True)
    fingerprint = hashlib.sha256(request.encode()).hexdigest()
    study = Study(uploader=user, idempotency_key=idempotency_key, fingerprint=fingerprint, **details)
    study.typed_patient_id = study.patient_id
    try:
        with stored(files, paths, study.folder), transaction.atomic():
            study.save(force_insert=True)
            _queue(study, task, "")
    except IntegrityError:
        study = Study.objects.get(uploader=user, idempotency_key=idempotency_key)
        if study.fingerprint != fingerprint:
            raise Conflict("This Idempotency-Key was used for a different upload. Give each its own key.") from None
    return study


@transaction.atomic
def analyse_again(study: Study, task: str | None = None, series: str = "") -> Study:
    """Queue another analysis, for another task or series or with the newest model. Earlier ones are kept."""
    study = Study.objects.select_for_update().get(pk=study.pk)
    latest = study.analyses.get(pk=study.latest_id or "")
    if latest.status in UNDER_WAY:
        raise Conflict("This study is still being analysed. Wait for that result.")
    _queue(study, task or latest.task, series)
    return study


@transaction.atomic
def label_study(study: Study, clinician: User, *, agree: bool = False, labels: Sequence[str] = ()) -> Label:
    """Agree with the latest result, or say what the study shows. It replaces an earlier label for that task."""
    study = Study.objects.select_for_update().get(pk=study.pk)
    analysis = study.analyses.get(pk=study.latest_id or "")
    if analysis.status in UNDER_WAY:
        raise Conflict("This study is still being analysed. Wait for that result.")
    answer = model_answer(analysis)
    if agree and answer is None:
        raise Conflict("This result has no definite answer to agree with. Give the labels instead.")
    if agree and labels:
        raise Refused("Either agree or give labels, not both.")
    given = answer if agree else checked_labels(TASKS[analysis.task], labels)
    fields = {"analysis": analysis, "labels": given, "clinician": clinician}
    fields["agrees"] = None if answer is None else given == answer
    label, _ = Label.objects.update_or_create(study=study, task=analysis.task, defaults=fields)
    _changed(analysis)
    return label


@transaction.atomic
def remove_label(study: Study) -> None:
    analysis = study.analyses.get(pk=study.latest_id or "")
    study.labels.filter(task=analysis.task).delete()
    _changed(analysis)


@transaction.atomic
def report_stage(analysis: Analysis, stage: str) -> None:
    analysis.advance(status=Status.RUNNING, stage=stage)
    _changed(analysis)


@transaction.atomic
def finish(analysis: Analysis, outcome: Outcome) -> None:
    result = outcome.result
    if outcome.patient:
        result = replace(result, warnings=(*_adopt(analysis.study, outcome.patient), *result.warnings))
    analysis.advance(
        status=result.status,
        stage="",
        result=asdict(result),
        series=[asdict(one) for one in outcome.series],
        prepared=outcome.prepared,
        slices=outcome.slices,
    )
    _changed(analysis)


def _adopt(study: Study, patient: Patient) -> list[str]:
    """What the files say of the patient replaces what was typed. Returns a warning if they name someone else."""
    typed = study.typed_patient_id
    study.patient_id = _storable(patient.id) or typed
    study.patient_name = _storable(patient.name)
    study.age = study.age if patient.age is None else patient.age
    study.sex = patient.sex or study.sex
    study.save(update_fields=["patient_id", "patient_name", "age", "sex"])
    if typed and typed != study.patient_id:
        return [f"The upload named patient {typed}, but the files belong to {study.patient_id}. Check which is meant."]
    return []


def _storable(text: str) -> str:
    return "".join(filter(str.isprintable, text))[:200]


def _queue(study: Study, task: str, series: str) -> None:
    study.latest = Analysis.objects.create(study=study, task=task, chosen_series=series)
    study.save(update_fields=["latest"])
    study.latest.enqueue()
    _changed(study.latest)


def _changed(analysis: Analysis) -> None:
    analysis.study.save(update_fields=["updated"])
    publish(Topic.STUDIES, analysis.study_id, "analysis", status=analysis.status, stage=analysis.stage)
