from uuid import UUID

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from federation.amendments import added_members
from federation.plans import MINIMUM_PATIENTS
from webapp.accounts.access import ADMINS, requires
from webapp.enrollments.models import Enrollment
from webapp.enrollments.offers import offers
from webapp.events.actions import socket_path
from webapp.events.models import Topic
from webapp.global_models.models import GlobalModel
from webapp.membership.models import Policy


@requires(ADMINS)
def enrollment(request: HttpRequest, pk: UUID) -> HttpResponse:
    socket = socket_path(Topic.ENROLLMENTS, pk)
    found = get_object_or_404(Enrollment, pk=pk)
    plan, amended = found.parsed_plan, found.amended_plan
    offered = offers(plan) if found.choices else []
    context = {
        "socket": socket,
        "enrollment": found,
        "plan": plan,
        "newcomers": added_members(plan, amended) if amended else [],
        "trains": settings.HOME.signing_key().public in plan.trainers.keys.values(),
        "fitting": [offer for offer in offered if not offer.problem],
        "problems": [offer.problem for offer in offered if offer.problem],
        "policy": Policy.current(),
        "minimum": MINIMUM_PATIENTS,
        "model": GlobalModel.objects.filter(run=pk).first(),
    }
    return render(request, "enrollments/enrollment.html", context)
