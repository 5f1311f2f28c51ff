"""Checking that a request comes from a site and is new."""

from collections.abc import Mapping
from datetime import UTC, datetime

from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils import timezone

from federation.buffers import digest
from federation.signing import (
    CLOCK_TOLERANCE,
    PREFIX,
    BadSignature,
    Seal,
)
from inference.errors import Refused
from webapp.mailbox.models import Nonce
from webapp.sites.models import Site, Status


def open_seal(headers: Mapping[str, str], path: str, body: bytes = b"") -> Seal:
    seal = Seal.open(headers, settings.HOME.signing_key().public, path.removeprefix(f"/{PREFIX}"))
    if digest(body) != seal.digest:
        raise BadSignature("The request's body is not the one that was signed.")
    return seal


def sender(seal: Seal) -> Site:
    """Spends the seal, but only a member's, so that a stranger's requests store nothing."""
    site = Site.objects.filter(key=seal.key).first()
    if not site:
        raise Refused("The coordinator does not know this site. Ask for a new invitation.")
    if site.status != Status.JOINED:
        raise Refused("The coordinator has revoked this site. Ask for a new invitation.")
    spend(seal)
    return site


def spend(seal: Seal) -> None:
    try:
        with transaction.atomic():
            Nonce.objects.create(value=seal.nonce, expires=datetime.fromtimestamp(seal.time + CLOCK_TOLERANCE + 1, UTC))
    except IntegrityError:
        raise BadSignature("This request has been sent before.") from None


def forget_old_nonces() -> None:
    Nonce.objects.filter(expires__lt=timezone.now()).delete()
