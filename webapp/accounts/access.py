"""Who may do what. A page, endpoint or websocket names its roles; one that names none is closed to all."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from rest_framework.permissions import BasePermission

from webapp.accounts.models import Role

Roles = frozenset[Role]
Page = Callable[..., HttpResponse]

CLINICIANS: Roles = frozenset({Role.CLINICIAN, Role.ADMIN})
ADMINS: Roles = frozenset({Role.ADMIN})
COORDINATORS: Roles = frozenset({Role.COORDINATOR})
MANAGERS: Roles = ADMINS | COORDINATORS
EVERYONE: Roles = frozenset(Role)


def has_role(user: object, roles: Roles) -> bool:
    return getattr(user, "role", None) in roles


def requires(roles: Roles) -> Callable[[Page], Page]:
    def decorate(page: Page) -> Page:
        @wraps(page)
        def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponse:
            if not has_role(request.user, roles):
                raise PermissionDenied
            return page(request, **kwargs)

        return guarded

    return decorate


class HasRole(BasePermission):
    message = "Your role does not allow this."

    def has_permission(self, request: HttpRequest, view: object) -> bool:
        return has_role(request.user, getattr(view, "roles", frozenset()))
