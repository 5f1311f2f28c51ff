"""Checking that a request comes from a site and is new, and signing the answer."""

from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from pydantic import ValidationError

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


def signed(view: Callable[..., Awaitable[Data | None]]) -> Callable[..., Any]:
    """Make an endpoint of a function that takes the request's seal and body. It must `spend` the seal."""

    @login_not_required
    @csrf_exempt
    @require_POST
    @wraps(view)
    async def endpoint(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        try:
            answer = await view(open_seal(request.headers, request.path, request.body), request.body, **kwargs)
            response = HttpResponse(answer.model_dump_json() if answer else b"", "application/json")
        except (BadSignature, Refused) as error:
            response = JsonResponse({"detail": str(error)}, status=403)
        except ValidationError:
            response = JsonResponse({"detail": "The coordinator runs another release of Wardround."}, status=400)
        statement = response_statement(request.headers.get(REQUEST_HEADER, ""), response.status_code, response.content)
        response[RESPONSE_HEADER] = settings.HOME.signing_key().sign(statement).hex()
        return response

    return endpoint


def open_seal(headers: Mapping[str, str], path: str, body: bytes = b"") -> Seal:
    seal = Seal.open(headers, settings.HOME.signing_key().public, path.removeprefix(f"/{PREFIX}"))
    if digest(body) != seal.digest:
        raise BadSignature("The request's body is not the one that was signed.")
    return seal


def sender(seal: Seal) -> Site:
    """Spends the seal, but only a member's, so that a stranger's requests store nothing."""
    site = member(seal.key)
    spend(seal)
    return site


def member(key: str) -> Site:
    site = Site.objects.filter(key=key).first()
    if not site:
        raise Refused("The coordinator does not know this site. Ask for a new invitation.")
    if site.status != Status.JOINED:
        raise Refused("The coordinator has revoked this site. Ask for a new invitation.")
    return site


def spend(seal: Seal) -> None:
    try:
        with transaction.atomic():
            Nonce.objects.create(value=seal.nonce, expires=datetime.fromtimestamp(seal.time + CLOCK_TOLERANCE + 1, UTC))
    except IntegrityError:
        raise BadSignature("This request has been sent before.") from None


def forget_old_nonces() -> None:
    Nonce.objects.filter(expires__lt=timezone.now()).delete()
