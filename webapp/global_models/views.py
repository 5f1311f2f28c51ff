from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from inference.tasks import TASKS
from webapp.accounts.access import CLINICIANS, requires
from webapp.global_models.models import GlobalModel
from webapp.global_models.serving import serving
from webapp.pages import page_of


@requires(CLINICIANS)
def models(request: HttpRequest) -> HttpResponse:
    served = [(task, serving(task.name)) for task in TASKS.values()]
    return render(
        request, "models/models.html", {"served": served, "page": page_of(request, GlobalModel.objects.all())}
    )
