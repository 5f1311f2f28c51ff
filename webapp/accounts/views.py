from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from webapp.accounts import actions
from webapp.accounts.access import EVERYONE, MANAGERS, requires
from webapp.accounts.models import User


@login_not_required
def setup(request: HttpRequest) -> HttpResponse:
    return render(request, "accounts/setup.html") if actions.setup_secret() else redirect("account_login")


@requires(EVERYONE)
def account(request: HttpRequest) -> HttpResponse:
    return render(request, "accounts/account.html")


@requires(MANAGERS)
def users(request: HttpRequest) -> HttpResponse:
    roles = actions.ROLES[settings.ROLE][::-1]  # the least powerful first
    return render(request, "accounts/users.html", {"users": User.objects.all(), "roles": roles})
