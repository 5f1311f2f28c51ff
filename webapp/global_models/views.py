from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from inference.tasks import TASKS
from webapp.accounts.access import CLINICIANS, requires
from webapp.events.actions import socket_path
from webapp.events.models import Topic
from webapp.global_models.serving import Available, available, existing, serving, starter, usable
from webapp.global_models.wording import card_facts
from webapp.pages import page_of

OTHERS_OFFERED = 20


@requires(CLINICIANS)
def models(request: HttpRequest) -> HttpResponse:
    context = {
        "socket": socket_path(Topic.MODELS),
        "served": [(task, serving(task.name)) for task in TASKS.values()],
        "page": (page := page_of(request, usable())),
        "received": [available(row) for row in page],
    }
    return render(request, "models/models.html", context)


@requires(CLINICIANS)
def card(request: HttpRequest, version: str) -> HttpResponse:
    socket = socket_path(Topic.MODELS)
    model = existing(version)
    others = [*map(available, usable().filter(task=model.card.task)[:OTHERS_OFFERED]), starter(model.card.task)]
    context = {
        "socket": socket,
        "model": model,
        "task": TASKS[model.card.task],
        "facts": card_facts(model),
        "others": [other for other in others if other and other.version != version],
    }
    return render(request, "models/card.html", context)


@requires(CLINICIANS)
def compare(request: HttpRequest, version: str, other: str) -> HttpResponse:
    socket = socket_path(Topic.MODELS)
    pair = (existing(version), existing(other))
    first, second = map(card_facts, pair)
    context = {
        "socket": socket,
        "pair": pair,
        "task": TASKS[pair[0].card.task],
        "facts": [(title, first[title], second[title]) for title in first if first[title] or second[title]],
        "alike": _measured_alike(*pair),
    }
    return render(request, "models/compare.html", context)


def _measured_alike(one: Available, other: Available) -> bool:
    cohorts = {model.measurement.cohort if model.measurement else "" for model in (one, other)}
    return len(cohorts) == 1 and "" not in cohorts and one.card.task == other.card.task
