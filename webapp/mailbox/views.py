import asyncio
from uuid import UUID

from asgiref.sync import sync_to_async
from django.db import transaction

from federation.buffers import mapped
from federation.checkins import Bulletin, CheckIn, Joining, Welcome
from federation.link import LONG_POLL_SECONDS
from federation.parcels import Manifest, Parcel, Receipt
from federation.signing import Seal
from webapp.mailbox import bulletins, messages
from webapp.mailbox.shelf import Shelf
from webapp.mailbox.signed import member, sender, signed, spend
from webapp.sites.actions import admit


@signed
@sync_to_async
@transaction.atomic
def join(seal: Seal, body: bytes) -> Welcome:
    spend(seal)
    return Welcome(name=admit(Joining.model_validate_json(body).secret, seal.key).name)


@signed
@sync_to_async
def check_in(seal: Seal, body: bytes) -> Bulletin:
    return bulletins.answer(sender(seal), CheckIn.model_validate_json(body))


@signed
async def next_message(seal: Seal, body: bytes, run: UUID) -> Parcel | None:
    site, shelf, heard = await sync_to_async(sender)(seal), Shelf(run), None
    look = sync_to_async(lambda: messages.waiting_message(member(seal.key), run))  # it may be revoked while it waits
    for pause in messages.pauses(LONG_POLL_SECONDS):
        if heard != (heard := shelf.rings(site.node)) and (parcel := await look()):
            return parcel
        await asyncio.sleep(pause)
    return None


@signed
@sync_to_async
def reply(seal: Seal, body: bytes, run: UUID) -> Receipt:
    return messages.offer_reply(sender(seal), run, Parcel.model_validate_json(body))


@signed
@sync_to_async
def model(seal: Seal, body: bytes, run: UUID) -> Manifest:
    sender(seal)
    with messages.model_file(run).open("rb") as file:
        return Manifest.of(mapped(file))
