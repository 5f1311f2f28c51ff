from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from webapp.accounts.access import COORDINATORS, requires
from webapp.events.actions import socket_path
from webapp.events.models import Topic
from webapp.sites.models import Site


@requires(COORDINATORS)
def sites(request: HttpRequest) -> HttpResponse:
    context = {"socket": socket_path(Topic.SITES), "sites": Site.objects.all(), "address": settings.FEDERATION_URL}
    return render(request, "sites/sites.html", context)
