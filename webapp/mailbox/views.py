import asyncio
import time
from uuid import UUID

from asgiref.sync import sync_to_async

from federation.checkins import CheckIn, Joining, Welcome
from federation.link import LONG_POLL_SECONDS
from webapp.mailbox import bulletins, messages
from webapp.mailbox.signed import signed, site_with
from webapp.sites.actions import admit

POLL_SECONDS = (0.02, 0.25)  # at first, and at most: the next step of a sum usually follows at once


@signed
@sync_to_async
def join(key: str, body: bytes) -> bytes:
    site = admit(Joining.model_validate_json(body).secret, key)
    return Welcome(name=site.name).model_dump_json().encode()


@signed
@sync_to_async
def check_in(key: str, body: bytes) -> bytes:
    return bulletins.answer(site_with(key), CheckIn.model_validate_json(body)).model_dump_json().encode()


@signed
async def next_message(key: str, body: bytes, run: UUID) -> bytes:
    look = sync_to_async(lambda: messages.waiting_message(site_with(key), run))
    deadline = time.monotonic() + LONG_POLL_SECONDS
    pause, longest = POLL_SECONDS
    while not (message := await look()) and time.monotonic() < deadline:
        await asyncio.sleep(pause)
        pause = min(pause * 1.3, longest)
    return message or b""


@signed
@sync_to_async
def reply(key: str, body: bytes, run: UUID, message: UUID) -> bytes:
    messages.accept_reply(site_with(key), run, message, body)
    return b""


@signed
@sync_to_async
def model(key: str, body: bytes, run: UUID) -> bytes:
    site_with(key)
    return bulletins.model_of(run)
