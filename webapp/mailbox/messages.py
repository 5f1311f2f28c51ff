"""Flower messages between a run's ServerApp and its sites. They wait as files, one a site at most."""

import uuid
from collections.abc import Collection
from pathlib import Path

from django.db.models import F, QuerySet

from federation.checkins import RunStatus
from federation.mailbox import Letter
from inference.files import write_atomically
from webapp.runs.models import Participation, Run
from webapp.sites.models import Site


class RunMailbox:
    """The ServerApp's end: a `federation.mailbox.Mailbox`."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._roster = {one.site.node: one.pk for one in run.participations.select_related("site")}

    def nodes(self) -> list[int]:
        return [participation.site.node for participation in self._run.present().select_related("site")]

    def post(self, node: int, message: Letter) -> str:
        participation = Participation.objects.get(pk=self._roster[node])
        unanswered, participation.message = participation.message, uuid.uuid4()
        write_atomically(_file(self._run, participation.message, "message"), message.joined())
        participation.save(update_fields=["message"])
        if unanswered:
            _file(self._run, unanswered, "message").unlink(missing_ok=True)
        return str(participation.message)

    def collect(self, ids: Collection[str]) -> dict[str, Letter]:
        replies = {}
        for message in ids:
            if (file := _file(self._run, message, "reply")).exists():
                replies[message] = Letter.split(file.read_bytes())
                file.unlink()
        return replies


def waiting_message(site: Site, run: uuid.UUID) -> bytes | None:
    """The message's id, then the message. It is handed out until it is answered."""
    participation = _part(site, run).exclude(message=None).select_related("run").first()
    if not participation or not participation.message:
        return None
    try:
        content = _file(participation.run, participation.message, "message").read_bytes()
    except FileNotFoundError:  # replaced just now
        return None
    _part(site, run).update(bytes_received=F("bytes_received") + len(content))
    return participation.message.bytes + content


def accept_reply(site: Site, run: uuid.UUID, message: uuid.UUID, reply: bytes) -> None:
    """A reply that comes twice, or too late, is dropped."""
    asked = _part(site, run).filter(message=message)
    if participation := asked.select_related("run").first():
        write_atomically(_file(participation.run, message, "reply"), reply)
        asked.update(message=None, bytes_sent=F("bytes_sent") + len(reply))
        _file(participation.run, message, "message").unlink(missing_ok=True)


def _part(site: Site, run: uuid.UUID) -> QuerySet[Participation]:
    return Participation.objects.filter(site=site, key=site.key, run=run, run__status=RunStatus.RUNNING).order_by()


def _file(run: Run, message: uuid.UUID | str, kind: str) -> Path:
    return run.folder / "mail" / f"{message}.{kind}"
