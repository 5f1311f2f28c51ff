from functools import cache
from zoneinfo import available_timezones

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from webapp.accounts.access import ADMINS, requires
from webapp.enrollments.models import Enrollment
from webapp.events.actions import socket_path
from webapp.events.models import Topic
from webapp.membership.models import Membership, Policy
from webapp.pages import page_of


@requires(ADMINS)
def federation(request: HttpRequest) -> HttpResponse:
    context = {
        "socket": socket_path(Topic.ENROLLMENTS),
        "membership": Membership.objects.first(),
        "key": settings.HOME.signing_key().public,
        "policy": Policy.current(),
        "time_zones": _time_zones(),
        "page": page_of(request, Enrollment.objects.all()),
    }
    return render(request, "membership/federation.html", context)


@cache
def _time_zones() -> list[str]:
    return sorted(available_timezones())
