from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from federation.plans import MINIMUM_PATIENTS
from webapp.accounts.access import ADMINS, requires
from webapp.datasets.budget import spent
from webapp.datasets.models import Dataset
from webapp.events.actions import socket_path
from webapp.events.models import Topic
from webapp.pages import page_of


@requires(ADMINS)
def datasets(request: HttpRequest) -> HttpResponse:
    context = {
        "socket": socket_path(Topic.DATASETS),
        "page": page_of(request, Dataset.objects.filter(extends=None).prefetch_related("additions")),
        "minimum": MINIMUM_PATIENTS,
    }
    return render(request, "datasets/datasets.html", context)


@requires(ADMINS)
def dataset(request: HttpRequest, pk: UUID) -> HttpResponse:
    socket = socket_path(Topic.DATASETS)
    if "HX-Request" in request.headers and not Dataset.objects.filter(pk=pk).exists():
        return HttpResponse(status=204)  # its own deletion redraws the page, just before the browser leaves it
    found = get_object_or_404(Dataset, pk=pk)
    cause = request.GET.get("cause") if request.GET.get("cause") in found.skipped else ""
    context = {
        "socket": socket,
        "dataset": found,
        "most": max(found.classes.values(), default=1),
        "spent": spent(found) if found.can_train else None,
        "cause": cause,
        "page": page_of(request, found.skips.filter(cause=cause) if cause else found.skips.all()),
        "minimum": MINIMUM_PATIENTS,
    }
    return render(request, "datasets/dataset.html", context)
