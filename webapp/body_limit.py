"""Django spools a whole request body before it authenticates, so the size of a body is limited ahead of it."""

import io
import json
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from channels.db import database_sync_to_async
from django.core.handlers.asgi import ASGIRequest

from inference.limits import MAX_BYTES, MAX_DATASET_BYTES, in_words
from webapp.accounts.access import ADMINS, CLINICIANS, has_role
from webapp.accounts.authentication import user_of

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[..., Awaitable[None]]

SMALL = 2**20  # what anyone may send anywhere
MAX_MODEL_BYTES = 2**30
FRAMING = 32 * 2**20  # multipart headers, for the most files that an upload may have
UPLOADS = {
    "/api/v1/studies/": (CLINICIANS, MAX_BYTES),
    "/api/v1/datasets/": (ADMINS, MAX_DATASET_BYTES),
    "/api/v1/models/import/": (ADMINS, MAX_MODEL_BYTES),
}


def limit_bodies(application: Application) -> Application:
    async def limited(scope: Message, receive: Receive, send: Send) -> None:
        declared = int(dict(scope["headers"]).get(b"content-length", 0))
        received = 0
        allowance = None

        async def receive_within_limit() -> Message:
            nonlocal received, allowance
            message = await receive()
            received += len(message.get("body", b""))
            if max(declared, received) > SMALL:
                allowance = allowance or await _allowance(scope)
                limit, status, detail = allowance
                if max(declared, received) > limit:
                    await _refuse(send, status, detail)
                    return {"type": "http.disconnect"}
            return message

        await application(scope, receive_within_limit, send)

    return limited


@database_sync_to_async
def _allowance(scope: Message) -> tuple[int, int, str]:
    """How many bytes this caller may send here, and the status and reason for refusing more."""
    request = ASGIRequest(scope, io.BytesIO())
    if request.path in UPLOADS:
        roles, limit = UPLOADS[request.path]
        user = user_of(request)
        if not user:
            return SMALL, 401, "Sign in, or send a valid token."
        if not has_role(user, roles):
            return SMALL, 403, "Your role does not allow this."
        return limit + FRAMING, 413, f"The upload is larger than the limit of {in_words(limit)}."
    return SMALL, 413, f"The request is larger than the limit of {in_words(SMALL)}."


async def _refuse(send: Send, status: int, detail: str) -> None:
    await send({"type": "http.response.start", "status": status, "headers": [(b"content-type", b"application/json")]})
    await send({"type": "http.response.body", "body": json.dumps({"detail": detail}).encode()})
