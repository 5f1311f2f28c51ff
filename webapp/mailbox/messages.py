"""Flower messages between a run's ServerApp and its sites. A site has one at most, which its participation names."""

import time
import uuid
import weakref
from collections.abc import Collection, Iterator
from pathlib import Path

from django.db.models import F, QuerySet, Value
from django.db.models.functions import NullIf

from federation.buffers import NOTHING, Buffer
from federation.checkins import RunStatus
from federation.mailbox import Letter
from federation.parcels import PIECE_BYTES, Manifest, Parcel, Receipt
from inference.errors import Refused
from webapp.mailbox.shelf import Shelf
from webapp.runs.models import Participation, Run
from webapp.sites.models import Site, Status

COLLECT_SECONDS = 0.3


def pauses(seconds: float) -> Iterator[float]:
    """Between looks at the shelf, for so long. Each is a small part of the wait so far, as most waits are short."""
    start = time.monotonic()
    while (waited := time.monotonic() - start) < seconds:
        yield min(max(waited / 16, 0.003), 0.1)


class RunMailbox:
    """The ServerApp's end: a `federation.mailbox.Mailbox`."""

    def __init__(self, run: Run) -> None:
        self._run, self._shelf = run, Shelf(run.id)
        self._roster = {one.site.node: one.pk for one in run.participations.select_related("site")}
        self._last: dict[int, uuid.UUID] = {}  # each node's newest message
        self._stored = weakref.ref(NOTHING), Manifest()  # the values on the shelf
        self._shelf.empty()

    def nodes(self) -> list[int]:
        present = set(self._run.present().order_by().values_list("pk", flat=True))
        return [node for node, participation in self._roster.items() if participation in present]

    def post(self, node: int, message: Letter) -> str:
        values = self._store(message.values)
        parcel = Parcel(message=uuid.uuid4(), envelope=message.envelope, values=values, reply_bytes=message.reply_bytes)
        self._shelf.put_message(parcel)
        Participation.objects.filter(pk=self._roster[node]).update(message=parcel.message)
        self._shelf.ring(node)
        if node in self._last:
            self._shelf.discard(self._last[node])
        self._last[node] = parcel.message
        return str(parcel.message)

    def collect(self, ids: Collection[str]) -> dict[str, Letter]:
        for pause in pauses(COLLECT_SECONDS):
            if replies := {message: reply for message in ids if (reply := self._shelf.take_reply(message))}:
                return replies
            time.sleep(pause)
        return {}

    def _store(self, values: Buffer) -> Manifest:
        if not len(values):
            return Manifest()
        if self._stored[0]() is not values:
            self._stored = weakref.ref(values), self._shelf.put_values(values)
        return self._stored[1]


def waiting_message(site: Site, run: uuid.UUID) -> Parcel | None:
    """It is handed out until it is answered."""
    message = _part(site, run).values_list("message", flat=True).first()
    return Shelf(run).message(message) if message else None


def values_for(site: Site, run: uuid.UUID, message: uuid.UUID) -> Path:
    parcel = waiting_message(site, run)
    if not parcel or parcel.message != message:
        raise Refused("That message has been answered or replaced.")
    return Shelf(run).values(parcel.values)


def count_download(site: Site, run: uuid.UUID, size: int) -> None:
    _part(site, run).update(bytes_received=F("bytes_received") + size)


def offer_reply(site: Site, run: uuid.UUID, reply: Parcel) -> Receipt:
    """A reply counts once its values are here too. One that comes twice, or too late, is dropped."""
    request, shelf = waiting_message(site, run), Shelf(run)
    if not request or request.message != reply.message:
        return Receipt()
    if reply.values.size > request.reply_bytes:  # the ServerApp then finds it unreadable, and goes on without the site
        reply = Parcel(message=reply.message, envelope=b"\xff", values=Manifest())
    try:
        if (arrived := shelf.offer(reply)) < reply.values.size:
            return Receipt(wanted_from=arrived // PIECE_BYTES)
        shelf.accept(reply.message)
    except FileNotFoundError:  # replaced just now
        return Receipt()
    _part(site, run).update(
        message=NullIf("message", Value(reply.message)),  # unless the next is there already
        bytes_sent=F("bytes_sent") + len(reply.envelope) + reply.values.size,
        bytes_received=F("bytes_received") + len(request.envelope),
    )
    return Receipt()


def offered_values(site: Site, run: uuid.UUID, message: uuid.UUID) -> Manifest:
    if not _part(site, run).filter(message=message).exists() or not (reply := Shelf(run).offered(message)):
        raise Refused("No reply to that message is under way.")
    return reply.values


def model_file(run: uuid.UUID) -> Path:
    trained = Run.objects.filter(pk=run).exclude(trained=None).first()
    if not trained:
        raise Refused("That run has no model.")
    return trained.model_file


def _part(site: Site, run: uuid.UUID) -> QuerySet[Participation]:
    return Participation.objects.filter(
        site=site, site__status=Status.JOINED, key=site.key, run=run, run__status=RunStatus.RUNNING
    ).order_by()
