"""Each takes a request's seal, which it must spend, and its body."""

import asyncio
from uuid import UUID

from django.db import transaction

from federation.buffers import mapped
from federation.checkins import Bulletin, CheckIn, Joining, Welcome
from federation.link import LONG_POLL_SECONDS
from federation.parcels import Manifest, Parcel, Receipt
from federation.signing import Seal
from webapp.mailbox import bulletins, messages
from webapp.mailbox.routing import in_database
from webapp.mailbox.seals import sender, spend
from webapp.mailbox.shelf import Shelf
from webapp.sites.actions import admit


async def join(seal: Seal, body: bytes) -> Welcome:
    @transaction.atomic
    def welcome() -> Welcome:
        spend(seal)
        return Welcome(name=admit(Joining.model_validate_json(body).secret, seal.key).name)

    return await in_database(welcome)


async def check_in(seal: Seal, body: bytes) -> Bulletin:
    return await in_database(lambda: bulletins.answer(sender(seal), CheckIn.model_validate_json(body)))


async def next_message(seal: Seal, body: bytes, run: UUID) -> Parcel | None:
    site, shelf, heard = await in_database(sender, seal), Shelf(run), None
    for pause in messages.pauses(LONG_POLL_SECONDS):
        if (rings := shelf.rings(site.node)) != heard:
            if parcel := await in_database(messages.waiting_message, site, run):
                return parcel
            heard = rings
        await asyncio.sleep(pause)
    return None


async def reply(seal: Seal, body: bytes, run: UUID) -> Receipt:
    return await in_database(lambda: messages.offer_reply(sender(seal), run, Parcel.model_validate_json(body)))


async def model(seal: Seal, body: bytes, run: UUID) -> Manifest:
    await in_database(sender, seal)
    with (await in_database(messages.model_file, run)).open("rb") as file:
        return await asyncio.to_thread(Manifest.of, mapped(file))
