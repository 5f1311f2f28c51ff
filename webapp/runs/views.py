from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from webapp.accounts.access import COORDINATORS, requires
from webapp.events.actions import socket_path
from webapp.events.models import Topic
from webapp.pages import page_of
from webapp.runs.models import Run
from webapp.runs.serializers import DEFAULT_ROUNDS, RoundSerializer
from webapp.sites.models import Site


@requires(COORDINATORS)
def runs(request: HttpRequest) -> HttpResponse:
    context = {
        "socket": socket_path(Topic.RUNS),
        "page": page_of(request, Run.objects.all()),
        "sites": Site.objects.joined(),
        "default_rounds": DEFAULT_ROUNDS,
    }
    return render(request, "runs/runs.html", context)


@requires(COORDINATORS)
def run(request: HttpRequest, pk: UUID) -> HttpResponse:
    socket = socket_path(Topic.RUNS, pk)
    found = get_object_or_404(Run.objects.prefetch_related("participations__site"), pk=pk)
    context = {
        "socket": socket,
        "run": found,
        "plan": found.parsed_plan,
        "enrolled": found.enrolled().count(),
        "rounds": RoundSerializer(found.rounds.all(), many=True).data,
    }
    return render(request, "runs/run.html", context)
