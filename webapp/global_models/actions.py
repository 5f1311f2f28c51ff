from uuid import UUID

from inference.files import write_atomically
from inference.models.cards import read_card
from webapp.events.actions import publish
from webapp.events.models import Topic
from webapp.global_models.models import GlobalModel


def install(run: UUID, content: bytes) -> None:
    """Serve a run's model from now on. A file that is damaged, or from another release, is refused."""
    model = GlobalModel(run=run)
    write_atomically(model.file, content)
    card = read_card(model.file)
    model.task, model.version, model.card = card.task, card.version, card.model_dump(mode="json")
    model.save()
    publish(Topic.ENROLLMENTS, run, "model", task=card.task, version=card.version)
