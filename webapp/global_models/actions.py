import tempfile
from pathlib import Path
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from inference.files import write_atomically
from inference.models.cards import Card, read_card
from webapp.accounts.models import User
from webapp.errors import Conflict
from webapp.events.actions import publish
from webapp.events.models import Topic
from webapp.global_models.models import GlobalModel, Measurement, Pin, Status
from webapp.global_models.serving import Available, available, find


def has_model_of(run: UUID) -> bool:
    return GlobalModel.objects.filter(run=run).exists()


def install(run: UUID, content: bytes) -> None:
    """Take in a run's model, to be served if it passes its check. A file that cannot be used is refused."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        _receive(Path(file.name), read_card(Path(file.name)), run)


def import_model(file: Path) -> Available:
    """Take in an exported model. It is checked as a run's is."""
    card = read_card(file)
    if find(card.version):
        raise Conflict(f"This site already has model {card.version}. To serve it, pin it.")
    return available(_receive(file, card, None))


def _receive(file: Path, card: Card, run: UUID | None) -> GlobalModel:
    # Two runs can make the very same model, and what was decided on it then stands.
    row = GlobalModel.objects.filter(pk=card.version).first() or GlobalModel(
        version=card.version,
        task=card.task,
        card=card.model_dump(mode="json"),
        preprocessing=card.preprocessing,
        status=Status.TRIAL if card.trial else Status.CHECKING,
        reason="Its plan was a trial, so it is never served." if card.trial else "",
    )
    write_atomically(row.file, file.read_bytes())
    with transaction.atomic():
        change(row, run=run, received=timezone.now())
        _queue_measurement(row.version)
    return row


@transaction.atomic
def measure(model: Available) -> None:
    """Measure a model on the site's held-out patients as they are now. One that is held back is judged anew."""
    if model.row and model.status is Status.HELD_BACK and not model.served:
        change(model.row, status=Status.CHECKING, reason="")
    _queue_measurement(model.version)
    announce(model.version)


@transaction.atomic
def pin(model: Available) -> None:
    if model.status is Status.TRIAL:
        raise Conflict("A trial's model is never served.")
    if model.status is Status.CHECKING:
        raise Conflict("This model is still being checked. Wait for the outcome.")
    Pin.objects.update_or_create(task=model.card.task, defaults={"version": model.version})
    if model.row:
        change(model.row, dismissed=True)
    announce(model.version)


@transaction.atomic
def unpin(model: Available) -> None:
    Pin.objects.filter(version=model.version).delete()
    announce(model.version)


@transaction.atomic
def roll_back(model: Available, by: User) -> None:
    """Stop serving a model, so that the one before it answers again. Newer ones are still taken as they pass."""
    if not model.row:
        raise Conflict("There is nothing before the starter to go back to.")
    if not model.served:
        raise Conflict("Only the model that is served can be rolled back.")
    Pin.objects.filter(version=model.version).delete()
    change(model.row, status=Status.ROLLED_BACK, reason=f"{by.username} rolled it back.")


@transaction.atomic
def accept(model: Available, by: User) -> None:
    """Overrule the check, or undo a rollback."""
    if not model.row or model.status not in (Status.HELD_BACK, Status.ROLLED_BACK):
        raise Conflict("Only a model that is held back or rolled back can be accepted.")
    change(model.row, status=Status.ACCEPTED, reason=f"{model.row.reason} Then {by.username} accepted it.")


@transaction.atomic
def dismiss(model: Available) -> None:
    if not model.row or model.status is not Status.HELD_BACK:
        raise Conflict("This model is not held back.")
    change(model.row, dismissed=True)


def change(row: GlobalModel, **changes: Any) -> None:
    for name, value in changes.items():
        setattr(row, name, value)
    row.save(update_fields=None if row._state.adding else [*changes, "updated"])
    announce(row.version)
    if row.run:
        publish(Topic.ENROLLMENTS, row.run, "model", task=row.task, version=row.version, status=row.status)


def announce(version: str) -> None:
    publish(Topic.MODELS, None, "model", version=version)


def _queue_measurement(version: str) -> None:
    Measurement.objects.update_or_create(version=version, defaults={"pending": True, "problem": ""})[0].enqueue()
