"""Clinicians' labels: what one may say, and the studies that a dataset can be imported from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID

from inference.errors import Refused
from inference.tasks import Task
from webapp.studies.models import Analysis, Label, Verdict


@dataclass(frozen=True)
class LabeledStudy:
    id: UUID
    patient_id: str  # blank if neither the files nor the upload named the patient
    labels: tuple[str, ...]  # as in inference.examples.Example
    age: float | None
    sex: str
    series: str  # the one that the clinician chose; blank leaves the choice to the reader
    folder: Path  # of the files as they were uploaded


def labeled_studies(task: str) -> list[LabeledStudy]:
    """Oldest first."""
    labels = Label.objects.filter(task=task).select_related("study", "analysis").order_by("study__created")
    return [
        LabeledStudy(
            label.study.id,
            label.study.patient_id,
            tuple(label.labels),
            label.study.age,
            label.study.sex,
            label.analysis.chosen_series,
            label.study.folder / "files",
        )
        for label in labels.defer("analysis__result", "analysis__series").iterator()
    ]


def checked_labels(task: Task, labels: Sequence[str]) -> list[str]:
    """What a clinician gave, in the form that an example has."""
    if task.estimates_age:
        if labels:
            raise Refused(f"{task.title} takes no labels. Send none, to mark this person as a healthy control.")
        return []
    known = dict.fromkeys((*task.labels, task.normal))
    if not labels or not set(labels) <= known.keys():
        raise Refused(f"Choose from the labels of {task.name}: {', '.join(known)}.")
    if len(set(labels)) > 1 and not task.multi_label:
        raise Refused(f"A study has one label for {task.name}.")
    if len(set(labels)) > 1 and task.normal in labels:
        raise Refused(f"“{task.normal}” cannot stand beside a finding.")
    return [label for label in task.labels if label in labels]


def label_choices(analysis: Analysis) -> list[str]:
    """The labels that a clinician can give in one click, other than the model's own answer."""
    task, answer = analysis.definition, model_answer(analysis)
    if task.estimates_age:
        return []
    offered = (task.normal,) if task.multi_label else task.labels
    return [label for label in offered if checked_labels(task, [label]) != answer]


def agreement(analysis: Analysis, labels: Sequence[str]) -> bool | None:
    """Whether a result bears these labels out, or None if it gave no answer."""
    if (answer := model_answer(analysis)) is not None:
        return answer == list(labels)
    # An answer such as “MCI or AD” names the classes that its model cannot tell apart.
    return set(labels) <= set(present[0].split(" or ")) if (present := _present(analysis)) else None


def model_answer(analysis: Analysis) -> list[str] | None:
    """The labels that a result amounts to, or None if it names none for certain."""
    task = analysis.definition
    named = [task.normal] if analysis.verdict == Verdict.NORMAL else _present(analysis)
    return checked_labels(task, named) if named and set(named) <= {*task.labels, task.normal} else None


def _present(analysis: Analysis) -> list[str]:
    return [finding["label"] for finding in (analysis.result or {}).get("findings", ()) if finding["call"] == "present"]
