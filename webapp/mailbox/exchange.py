"""The two calls that each step of a sum takes: a site's wait for its next message, and its reply."""

import asyncio
from uuid import UUID

from federation.link import LONG_POLL_SECONDS
from federation.parcels import Parcel, Receipt
from federation.signing import Seal
from webapp.mailbox import messages
from webapp.mailbox.routing import in_database, signed_route
from webapp.mailbox.shelf import Shelf
from webapp.mailbox.signed import sender


async def _next(seal: Seal, body: bytes, run: UUID) -> Parcel | None:
    site, shelf, heard = await in_database(sender, seal), Shelf(run), None
    for pause in messages.pauses(LONG_POLL_SECONDS):
        if heard != (heard := shelf.rings(site.node)) and (
            parcel := await in_database(messages.waiting_message, site, run)
        ):
            return parcel
        await asyncio.sleep(pause)
    return None


async def _reply(seal: Seal, body: bytes, run: UUID) -> Receipt:
    return await in_database(lambda: messages.offer_reply(sender(seal), run, Parcel.model_validate_json(body)))


routes = [signed_route("next", _next), signed_route("reply", _reply)]
