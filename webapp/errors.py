"""How an action's refusal becomes an API response."""

import errno
import logging
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework.response import Response
from rest_framework.views import exception_handler

from inference.errors import Refused
from inference.limits import MAX_FILES

logger = logging.getLogger(__name__)


class Conflict(Exception):
    """The request is well formed, but things are not in a state that allows it."""


def handle_exception(error: Exception, context: dict[str, Any]) -> Response:
    match error:
        case Refused():
            return Response({"detail": str(error)}, 400)
        case Conflict():
            return Response({"detail": str(error)}, 409)
        case TooManyFilesSent() | TooManyFieldsSent():
            return Response({"detail": f"An upload takes at most {MAX_FILES:,} files."}, 413)
        case RequestDataTooBig():
            return Response({"detail": "The request's fields are too long. Send scans as files."}, 413)
        case OSError(errno=errno.ENOSPC):
            return Response({"detail": "The disk is full, and nothing was stored. Tell the admin."}, 507)
    if response := exception_handler(error, context):
        return response
    logger.error("%s failed", type(context["view"]).__name__, exc_info=error)
    return Response({"detail": "Wardround met an error of its own. The server's log has the details."}, 500)


@login_not_required
@csrf_exempt
def no_such_endpoint(request: HttpRequest) -> JsonResponse:
    """Not a redirect for a missing slash: a client that followed it would turn its upload into a GET."""
    hint = "" if request.path.endswith("/") else " The API's paths end in a slash."
    return JsonResponse({"detail": f"There is no such endpoint.{hint}"}, status=404)
