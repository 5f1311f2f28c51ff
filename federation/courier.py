"""Carrying a run's messages between the link to the coordinator and the site's app."""

from collections.abc import Callable
from typing import Protocol
from uuid import UUID

from federation.link import Link
from federation.mailbox import Letter
from federation.parcels import Parcel
from federation.plans import Plan
from federation.refusals import Refusal
from federation.secure_sum import steps
from federation.wire import body_of, decode, encode_refusal, refusal_of


class Record(Protocol):
    """Told of each reply before it leaves."""

    def __call__(self, run: UUID, message: UUID, *, size: int, what: str) -> None: ...


class Courier:
    def __init__(self, link: Link, plan: Plan, answer: Callable[[Letter], Letter], record: Record) -> None:
        self._link, self._answer, self._record = link, answer, record
        self._run, self._largest = UUID(plan.run), steps.largest_request(plan)
        self._unsent: tuple[UUID, Letter] | None = None  # a message comes again if its reply was lost

    def carry(self) -> None:
        """Answer the next message, if one comes soon. After a `LinkError`, another call goes on from there."""
        if not (parcel := self._link.next_message(self._run)):
            return
        if not self._unsent or self._unsent[0] != parcel.message:
            self._unsent = parcel.message, self._reply_to(parcel)
        message, reply = self._unsent
        self._record(self._run, message, size=reply.size, what=_in_words(parcel, reply))
        self._link.reply(self._run, message, reply)
        self._unsent = None

    def _reply_to(self, parcel: Parcel) -> Letter:
        if parcel.values.size > self._largest:
            return encode_refusal(Refusal.OUTSIDE_PLAN)
        return self._answer(self._link.open(self._run, parcel))


def _in_words(parcel: Parcel, reply: Letter) -> str:
    """A request that was not refused has been checked, so none of these words is the coordinator's own."""
    if (answer := decode(reply)).has_error():
        return f"Refusal: {refusal_of(answer.error)}"
    request = decode(Letter(parcel.envelope))
    return f"{request.metadata.message_type}: {body_of(request.content, steps.Request).step.sends}"
