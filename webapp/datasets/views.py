from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from federation.plans import MINIMUM_PATIENTS
from webapp.accounts.access import ADMINS, requires
from webapp.datasets.models import Dataset
from webapp.events.actions import socket_path
from webapp.events.models import Topic
from webapp.pages import page_of


@requires(ADMINS)
def datasets(request: HttpRequest) -> HttpResponse:
    context = {
        "socket": socket_path(Topic.DATASETS),
        "page": page_of(request, Dataset.objects.all()),
        "minimum": MINIMUM_PATIENTS,
    }
    return render(request, "datasets/datasets.html", context)
