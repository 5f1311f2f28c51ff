"""Sites' requests take routes beside Django's handler.

That spools and copies a body, and gives each request a thread and a connection to the database of its own. Together
with its middleware, these took more of the web process's time than a round's own work.
"""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import Error, connection
from pydantic import ValidationError
from starlette.middleware import Middleware
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from federation.plans import Data
from federation.signing import REQUEST_HEADER, RESPONSE_HEADER, BadSignature, response_statement
from inference.errors import Refused
from webapp.body_limit import limit_bodies
from webapp.mailbox.seals import open_seal, sender

Result = TypeVar("Result")


@sync_to_async
def in_database(function: Callable[..., Result], *arguments: Any) -> Result:
    """On one thread, whose connection stays open until it fails."""
    try:
        return function(*arguments)
    except Error:
        connection.close()
        raise


def signed_route(path: str, view: Callable[..., Awaitable[Data | None]]) -> Route:
    """The view gets the request's seal and body, and its answer is signed."""

    async def endpoint(request: Request) -> Response:
        body = await request.body()
        try:
            answer = await view(open_seal(request.headers, request.scope["path"], body), body, **request.path_params)
            response = Response(answer.model_dump_json() if answer else b"", media_type="application/json")
        except (BadSignature, Refused) as error:
            response = JSONResponse({"detail": str(error)}, 403)
        except ValidationError:
            response = JSONResponse({"detail": "The coordinator runs another release of Wardround."}, 400)
        statement = response_statement(
            request.headers.get(REQUEST_HEADER, ""), response.status_code, bytes(response.body)
        )
        response.headers[RESPONSE_HEADER] = settings.HOME.signing_key().sign(statement).hex()
        return response

    return _route(path, endpoint, Middleware(limit_bodies))


def transfer_route(path: str, view: Callable[..., Awaitable[Response]]) -> Route:
    """The view gets the request and its site. Its answer needs no signature, as a signed parcel names the pieces."""

    async def endpoint(request: Request) -> Response:
        try:
            site = await in_database(sender, open_seal(request.headers, request.scope["path"]))
            return await view(request, site, **request.path_params)
        except (BadSignature, Refused) as error:
            return JSONResponse({"detail": str(error)}, 403)
        except FileNotFoundError:  # the message was replaced just now
            return Response(status_code=410)

    return _route(path, endpoint)


def _route(path: str, endpoint: Callable[[Request], Awaitable[Response]], *middleware: Middleware) -> Route:
    async def gone(request: Request, error: Exception) -> Response:
        """Nobody reads this answer. The site will call again."""
        return Response(status_code=400)

    quiet = Middleware(ExceptionMiddleware, handlers={ClientDisconnect: gone})
    return Route(path, endpoint, methods=["POST"], middleware=[*middleware, quiet])
