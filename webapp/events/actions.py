from uuid import UUID

from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer
from django.db import transaction

from webapp.events.models import Counter, Event, Topic


@transaction.atomic
def publish(topic: Topic, subject: UUID | None, kind: str, /, **data: object) -> None:
    counter, _ = Counter.objects.select_for_update().get_or_create(topic=topic)
    counter.last += 1
    counter.save()
    Event.objects.create(topic=topic, number=counter.last, subject=subject, kind=kind, data=data)
    transaction.on_commit(lambda: async_to_sync(get_channel_layer().group_send)(topic, {"type": "wake"}), robust=True)


def socket_path(topic: Topic, subject: UUID | None = None) -> str:
    """The websocket for what happens from now on. Call it before reading what a page shows, so that none is missed."""
    last = Counter.objects.filter(topic=topic).values_list("last", flat=True).first() or 0
    return f"/ws/{topic}/{f'{subject}/' if subject else ''}?after={last}"
