"""Storing how a model did at this site, and deciding from that whether a new one is served."""

from django.db import transaction

from inference.evaluation.tally import metric_name
from inference.tasks import TASKS
from inference.vetting import Measured, validation_objection
from webapp.global_models.actions import announce, change
from webapp.global_models.models import GlobalModel, Measurement, Status
from webapp.global_models.serving import Available, available

NO_PATIENTS = "This site has no held-out patients for this task."


@transaction.atomic
def measured(measurement: Measurement, found: Measured, served: Available | None) -> None:
    """`served` is the model that was measured beside it."""
    figures = [{"cohort": found.cohort, "figures": one.model_dump(mode="json")} for one in found.evaluations]
    measurement.advance(pending=False, **(figures[0] if figures else {"problem": NO_PATIENTS}))
    if served and figures:
        Measurement.objects.update_or_create(version=served.version, defaults={**figures[1], "problem": ""})
    if row := _undecided(measurement):
        earlier = served.card if served and served.row else None  # a starter was validated on other people altogether
        objection = validation_objection(available(row).card, earlier)
        status = Status.HELD_BACK if found.worse or objection else Status.ACCEPTED
        change(row, status=status, reason=f"{objection} {_in_words(row, found, served)}".strip())
    announce(measurement.version)


@transaction.atomic
def failed(measurement: Measurement, problem: str) -> None:
    measurement.advance(pending=False, problem=problem)
    if row := _undecided(measurement):
        change(row, status=Status.HELD_BACK, reason=f"It could not be checked. {problem}")
    announce(measurement.version)


def _undecided(measurement: Measurement) -> GlobalModel | None:
    return GlobalModel.objects.select_for_update().filter(pk=measurement.version, status=Status.CHECKING).first()


def _in_words(row: GlobalModel, found: Measured, served: Available | None) -> str:
    if not found.evaluations:
        return NO_PATIENTS
    metric, patients = metric_name(TASKS[row.task]), f"this site's {found.evaluations[0].patients} held-out patients"
    new, old = found.evaluations[0].headline, found.evaluations[-1].headline
    if not new or not old:
        return f"No {metric} can be measured on {patients}, as they are all of one class."
    if not served:
        return f"On {patients} its {metric} is {new.value:.3f}. There was no model to compare it with."
    ending = "worse beyond noise" if found.worse else "no worse beyond noise"
    return (
        f"On {patients} its {metric} is {new.value:.3f}, against {old.value:.3f} for model {served.version}: {ending}."
    )
