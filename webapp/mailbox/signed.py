"""Checking that a request comes from a site and is new, and signing the answer."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import wraps
from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from pydantic import ValidationError

from federation.signing import (
    CLOCK_TOLERANCE,
    PREFIX,
    REQUEST_HEADER,
    RESPONSE_HEADER,
    BadSignature,
    Seal,
    digest,
    response_statement,
)
from inference.errors import Refused
from webapp.mailbox.models import Nonce
from webapp.sites.models import Site, Status


def signed(view: Callable[..., Awaitable[bytes]]) -> Callable[..., Any]:
    """Make an endpoint of a function that takes the caller's key and the request's body, and returns the answer's."""

    @login_not_required
    @csrf_exempt
    @require_POST
    @wraps(view)
    async def endpoint(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        try:
            key, body = await sync_to_async(_verified)(request)
            response = HttpResponse(await view(key, body, **kwargs), "application/octet-stream")
        except (BadSignature, Refused) as error:
            response = JsonResponse({"detail": str(error)}, status=403)
        except ValidationError:
            response = JsonResponse({"detail": "The coordinator runs another release of Wardround."}, status=400)
        statement = response_statement(request.headers.get(REQUEST_HEADER, ""), response.status_code, response.content)
        response[RESPONSE_HEADER] = settings.HOME.signing_key().sign(statement).hex()
        return response

    return endpoint


def site_with(key: str) -> Site:
    site = Site.objects.filter(key=key).first()
    if not site:
        raise Refused("The coordinator does not know this site. Ask for a new invitation.")
    if site.status != Status.JOINED:
        raise Refused("The coordinator has revoked this site. Ask for a new invitation.")
    return site


def is_from_site(request: HttpRequest) -> bool:
    """Decided from the headers alone, before a large body is taken in."""
    try:
        site_with(_seal(request).key)
    except (BadSignature, Refused):
        return False
    return True


def forget_old_nonces() -> None:
    Nonce.objects.filter(expires__lt=timezone.now()).delete()


def _seal(request: HttpRequest) -> Seal:
    return Seal.open(request.headers, settings.HOME.signing_key().public, request.path.removeprefix(f"/{PREFIX}"))


def _verified(request: HttpRequest) -> tuple[str, bytes]:
    seal = _seal(request)
    body = request.read()
    if digest(body) != seal.digest:
        raise BadSignature("The request's body is not the one that was signed.")
    expires = datetime.fromtimestamp(seal.time + CLOCK_TOLERANCE + 1, UTC)
    _, new = Nonce.objects.get_or_create({"expires": expires}, value=seal.nonce)
    if not new:
        raise BadSignature("This request has been sent before.")
    return seal.key, body
