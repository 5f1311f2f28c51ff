"""Checking that a request comes from a site and is new, and signing the answer."""

from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from pydantic import ValidationError
from pydantic_core import to_json

from federation.buffers import digest
from federation.plans import Data
from federation.signing import (
    CLOCK_TOLERANCE,
    PREFIX,
    REQUEST_HEADER,
    RESPONSE_HEADER,
    BadSignature,
    Seal,
    response_statement,
)
from inference.errors import Refused
from webapp.mailbox.models import Nonce
from webapp.sites.models import Site, Status

View = Callable[..., Awaitable[Data | None]]  # takes the request's seal, which it must `spend`, and its body


async def signed_answer(
    view: View, headers: Mapping[str, str], path: str, body: bytes, arguments: Mapping[str, Any]
) -> tuple[bytes, int, dict[str, str]]:
    """The response's body, status and headers."""
    try:
        answer = await view(open_seal(headers, path, body), body, **arguments)
        status, content = 200, answer.model_dump_json().encode() if answer else b""
    except (BadSignature, Refused) as error:
        status, content = 403, to_json({"detail": str(error)})
    except ValidationError:
        status, content = 400, to_json({"detail": "The coordinator runs another release of Wardround."})
    signature = settings.HOME.signing_key().sign(response_statement(headers.get(REQUEST_HEADER, ""), status, content))
    return content, status, {RESPONSE_HEADER: signature.hex(), "Content-Type": "application/json"}


def signed(view: View) -> Callable[..., Any]:
    @login_not_required
    @csrf_exempt
    @require_POST
    @wraps(view)
    async def endpoint(request: HttpRequest, **arguments: Any) -> HttpResponse:
        content, status, headers = await signed_answer(view, request.headers, request.path, request.body, arguments)
        return HttpResponse(content, status=status, headers=headers)

    return endpoint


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
