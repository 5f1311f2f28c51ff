import re
from contextlib import suppress
from uuid import UUID

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from inference.errors import Refused
from inference.evaluation.tally import metric_name
from inference.models.recipes import MOST_ROUNDS, Strategy
from inference.privacy.terms import DELTA
from inference.tasks import TASKS
from webapp.accounts.access import COORDINATORS, requires
from webapp.events.actions import socket_path
from webapp.events.models import Topic
from webapp.pages import page_of
from webapp.runs import amendments
from webapp.runs.comparing import compare
from webapp.runs.forecast import forecast
from webapp.runs.models import DEADLINE_MINUTES, Place, Run
from webapp.runs.planning import current_model, preset
from webapp.runs.presets import settings_of
from webapp.runs.serializers import RosterSerializer, RoundSerializer
from webapp.runs.timelines import TOPICS, lanes_of
from webapp.sites.models import Site

ROUNDS_A_PAGE = 6


@requires(COORDINATORS)
def runs(request: HttpRequest) -> HttpResponse:
    context = {
        "socket": socket_path(Topic.RUNS),
        "page": page_of(request, Run.objects.all()),
        "can_plan": Site.objects.joined().exists(),
    }
    return render(request, "runs/runs.html", context)


@requires(COORDINATORS)
def new_run(request: HttpRequest) -> HttpResponse:
    """The form asks for itself again as it is filled in, and takes the recipe's settings or the forecast from that."""
    context: dict[str, object] = {
        "sites": Site.objects.joined(),
        "strategies": list(Strategy),
        "most_rounds": MOST_ROUNDS,
        "deadline": DEADLINE_MINUTES,
        "delta": DELTA,
    }
    roster = RosterSerializer(data=request.GET)
    if roster.is_valid():
        task = TASKS[roster.validated_data["task"]]
        private = bool(request.GET.get("epsilon"))
        recipe = preset(task, request.GET.get("recipe", ""), private)
        base = current_model(task.name, recipe, private)
        context |= {"private": private, "recipe": recipe, "settings": settings_of(recipe), "base": base and base[1]}
        with suppress(Refused):  # no site that trains is ticked
            context["forecast"] = forecast(**{"sites": [], **roster.validated_data})
    return render(request, "runs/new.html", context)


@requires(COORDINATORS)
def compare_runs(request: HttpRequest) -> HttpResponse:
    ids = [pk for pk in request.GET.getlist("runs") if re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", pk)]
    try:
        comparison = compare(list(Run.objects.filter(pk__in=ids).order_by("created")))
    except Refused as refusal:
        return render(request, "runs/compare.html", {"problem": refusal})
    context = {
        "comparison": comparison,
        "metric_name": metric_name(TASKS[comparison.runs[0].task]),
        "curves": [
            {"name": run.short, "rounds": list(run.rounds.values("number", "loss", "metric"))}
            for run in comparison.runs
        ],
    }
    return render(request, "runs/compare.html", context)


@requires(COORDINATORS)
def run(request: HttpRequest, pk: UUID) -> HttpResponse:
    socket = socket_path(Topic.RUNS, pk)
    found = get_object_or_404(Run.objects.prefetch_related("participations__site"), pk=pk)
    page = Paginator(found.timelines.all(), ROUNDS_A_PAGE).get_page(request.GET.get("page"))
    timelines = lanes_of(found, page)[::-1]
    deadlines = {lane.site: lane.deadline for one in timelines for lane in one.lanes}
    parts = found.participations.all()
    context = {
        "socket": socket,
        "run": found,
        "plan": found.parsed_plan,
        "metric_name": metric_name(TASKS[found.task]),
        "enrolled": found.enrolled().count(),
        "shortfall": found.shortfall(),
        "card": found.parsed_card,
        "sites": [(part, deadlines.get(part.site_id)) for part in parts if part.place != Place.DROPPED],
        "others": Site.objects.joined().exclude(participations__run=found),
        "awaited": amendments.awaited(found),
        "page": page,
        "timelines": timelines,
        "topics": TOPICS,
        "rounds": found.rounds.filter(number__in=[one.round for one in timelines]),
        # A refresh leaves the curves alone: their new rounds come over the websocket.
        "curves": [] if "HX-Request" in request.headers else RoundSerializer(found.rounds.all(), many=True).data,
    }
    return render(request, "runs/run.html", context)
