from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from webapp.accounts import actions
from webapp.accounts.access import EVERYONE, MANAGERS, requires
from webapp.accounts.models import Role, Token, User


@login_not_required
def setup(request: HttpRequest) -> HttpResponse:
    return render(request, "accounts/setup.html") if actions.setup_secret() else redirect("account_login")


@requires(EVERYONE)
def account(request: HttpRequest) -> HttpResponse:
    return render(request, "accounts/account.html")


@requires(MANAGERS)
def users(request: HttpRequest) -> HttpResponse:
    context = {
        "users": User.objects.all(),
        "roles": _roles(),
        "tokens": Token.objects.select_related("user"),
        "mails": bool(settings.EMAIL_HOST),
    }
    return render(request, "accounts/users.html", context)


@requires(MANAGERS)
def user(request: HttpRequest, pk: int) -> HttpResponse:
    return render(request, "accounts/user.html", {"shown": get_object_or_404(User, pk=pk), "roles": _roles()})


def _roles() -> tuple[Role, ...]:
    """The least powerful first."""
    return actions.ROLES[settings.ROLE][::-1]
