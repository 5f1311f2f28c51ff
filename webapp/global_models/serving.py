"""Which model answers for a task: the pinned one, or else the newest that was accepted, or else the starter."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from uuid import UUID

from django.db.models import QuerySet
from django.http import Http404

from inference.models.cards import Card, read_card
from inference.prepared import VERSION
from inference.starters import starter_file
from inference.tasks import TASKS
from webapp.global_models.models import GlobalModel, Measurement, Pin, Status


@dataclass(frozen=True)
class Available:
    """A model that this site has, and that this release can score with."""

    file: Path
    card: Card
    row: GlobalModel | None  # None for a starter

    @property
    def version(self) -> str:
        return self.card.version

    @property
    def status(self) -> Status:
        return Status(self.row.status) if self.row else Status.ACCEPTED

    @property
    def origin(self) -> str:
        return "starter" if not self.row else "federation" if self.row.run else "import"

    @cached_property
    def served(self) -> bool:
        return served_version(self.card.task) == self.version

    @cached_property
    def pinned(self) -> bool:
        return Pin.objects.filter(version=self.version).exists()

    @cached_property
    def measurement(self) -> Measurement | None:
        return Measurement.objects.filter(pk=self.version).first()


def serving(task: str) -> Available | None:
    pin = Pin.objects.filter(task=task).first()
    newest = usable().filter(task=task, status=Status.ACCEPTED)
    return (pin and find(pin.version)) or _stored(newest.first()) or starter(task)


def served_version(task: str) -> str:
    served = serving(task)
    return served.version if served else ""


def find(version: str) -> Available | None:
    starters = (one for one in map(starter, TASKS) if one and one.version == version)
    return _stored(usable().filter(pk=version).first()) or next(starters, None)


def existing(version: str) -> Available:
    if not (model := find(version)):
        raise Http404("This site has no such model.")
    return model


def newest_runs() -> tuple[UUID, ...]:
    """For each task, the newest run whose model this site has, and has decided whether to serve."""
    decided = usable().exclude(status=Status.CHECKING).order_by("received")
    return tuple({task: run for task, run in decided.values_list("task", "run") if run}.values())


def is_measuring(task: str) -> bool:
    """Whether a model is being measured on the task's datasets, or is about to be."""
    pending = Measurement.objects.filter(pending=True).values_list("version", flat=True)
    return any(model and model.card.task == task for model in map(find, pending))


def usable() -> QuerySet[GlobalModel]:
    return GlobalModel.objects.filter(preprocessing=VERSION)


def available(row: GlobalModel) -> Available:
    return Available(row.file, Card.model_validate(row.card), row)


def starter(task: str) -> Available | None:
    card = _starter_card(task)
    return Available(starter_file(task), card, None) if card else None


def _stored(row: GlobalModel | None) -> Available | None:
    return available(row) if row else None


@cache
def _starter_card(task: str) -> Card | None:
    return read_card(starter_file(task)) if starter_file(task).exists() else None
