"""Which model answers for a task: the federation's newest, or until there is one, the starter."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from uuid import UUID

from inference.models.cards import Card, read_card
from inference.prepared import VERSION
from inference.starters import starter_file
from inference.tasks import TASKS
from webapp.global_models.models import GlobalModel


@dataclass(frozen=True)
class Served:
    file: Path
    card: Card
    run: UUID | None  # None for a starter


def serving(task: str) -> Served | None:
    return _received(_newest(task)) or _starter(task)


def served_version(task: str) -> str:
    served = serving(task)
    return served.card.version if served else ""


def describe(task: str, version: str | None) -> Served | None:
    """The model that gave a result, if this site still has it."""
    starter = _starter(task)
    if starter and starter.card.version == version:
        return starter
    return _received(GlobalModel.objects.filter(task=task, version=version or "").first())


def newest_runs() -> tuple[UUID, ...]:
    return tuple(model.run for model in map(_newest, TASKS) if model)


def _newest(task: str) -> GlobalModel | None:
    return GlobalModel.objects.filter(task=task, card__preprocessing=VERSION).first()


def _received(model: GlobalModel | None) -> Served | None:
    return Served(model.file, Card.model_validate(model.card), model.run) if model else None


@cache
def _starter(task: str) -> Served | None:
    file = starter_file(task)
    return Served(file, read_card(file), None) if file.exists() else None
