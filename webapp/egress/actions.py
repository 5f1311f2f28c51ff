from uuid import UUID

from django.db.models import F
from django.utils import timezone

from federation.checkins import CheckIn, Joining
from webapp.egress.models import Departure, Kind


def record_message(recipient: str, run: UUID, message: UUID, *, size: int, what: str) -> None:
    Departure.objects.get_or_create(
        kind=Kind.MESSAGE, recipient=recipient, run=run, message=message, size=size, what=what
    )


def record_joining(recipient: str, joining: Joining) -> None:
    what = "The invitation's secret, and this site's public key"
    Departure.objects.create(kind=Kind.JOINING, recipient=recipient, size=len(joining.model_dump_json()), what=what)


def record_check_in(recipient: str, check_in: CheckIn) -> None:
    now, size = timezone.now(), len(check_in.model_dump_json().encode())
    alike = {"kind": Kind.CHECK_IN, "recipient": recipient, "what": check_in.in_words}
    this_hour = Departure.objects.filter(created__gte=now.replace(minute=0, second=0, microsecond=0), **alike)
    if row := this_hour.first():
        this_hour.filter(pk=row.pk).update(count=F("count") + 1, size=F("size") + size, updated=now)
    else:
        Departure.objects.create(size=size, created=now, updated=now, **alike)
