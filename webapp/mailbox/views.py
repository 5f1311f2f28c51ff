from uuid import UUID

from asgiref.sync import sync_to_async
from django.db import transaction

from federation.buffers import mapped
from federation.checkins import Bulletin, CheckIn, Joining, Welcome
from federation.parcels import Manifest
from federation.signing import Seal
from webapp.mailbox import bulletins, messages
from webapp.mailbox.signed import sender, signed, spend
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
@sync_to_async
def model(seal: Seal, body: bytes, run: UUID) -> Manifest:
    sender(seal)
    with messages.model_file(run).open("rb") as file:
        return Manifest.of(mapped(file))
