from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from federation.plans import MINIMUM_PATIENTS
from webapp.accounts.access import ADMINS, requires
from webapp.datasets.models import Dataset
from webapp.enrollments.models import Enrollment
from webapp.events.actions import socket_path
from webapp.events.models import Topic
from webapp.global_models.models import GlobalModel


@requires(ADMINS)
def enrollment(request: HttpRequest, pk: UUID) -> HttpResponse:
    socket = socket_path(Topic.ENROLLMENTS, pk)
    found = get_object_or_404(Enrollment, pk=pk)
    context = {
        "socket": socket,
        "enrollment": found,
        "plan": found.parsed_plan,
        "datasets": [dataset for dataset in Dataset.objects.filter(task=found.task) if dataset.can_train],
        "minimum": MINIMUM_PATIENTS,
        "model": GlobalModel.objects.filter(run=pk).first(),
    }
    return render(request, "enrollments/enrollment.html", context)
