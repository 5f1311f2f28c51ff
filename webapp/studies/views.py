import secrets
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from inference.limits import MAX_BYTES, MAX_FILES, in_words
from inference.tasks import TASKS
from webapp.accounts.access import CLINICIANS, requires
from webapp.events.actions import socket_path
from webapp.events.models import Topic
from webapp.global_models.serving import describe
from webapp.pages import page_of
from webapp.studies.models import UNDER_WAY, Analysis, Study
from webapp.studies.pictures import png
from webapp.studies.serializers import AnalysisSerializer


@requires(CLINICIANS)
def worklist(request: HttpRequest) -> HttpResponse:
    context = {
        "socket": socket_path(Topic.STUDIES),
        "page": page_of(request, Study.objects.select_related("latest")),
        "limits": f"{MAX_FILES:,} files and {in_words(MAX_BYTES)}",
    }
    return render(request, "studies/worklist.html", context)


@requires(CLINICIANS)
def study(request: HttpRequest, pk: UUID) -> HttpResponse:
    socket = socket_path(Topic.STUDIES, pk)
    found = get_object_or_404(Study, pk=pk)
    analysis = get_object_or_404(Analysis, pk=found.latest_id)
    result = analysis.result or {}
    context = {
        "socket": socket,
        "study": found,
        "analysis": analysis,
        "under_way": analysis.status in UNDER_WAY,
        "task": TASKS[analysis.task],
        "slices": AnalysisSerializer(analysis).data["slices"],
        "first_slice": analysis.slices // 2 if result.get("worst_slice") is None else result["worst_slice"],
        "model": describe(analysis.task, result.get("model")),
        "earlier": found.analyses.exclude(pk=analysis.pk),
    }
    return render(request, "studies/study.html", context)


@requires(CLINICIANS)
def phantom(request: HttpRequest) -> HttpResponse:
    """A new phantom to try the synthetic task with."""
    from inference.phantoms import draw_phantom  # OpenCV is not worth its memory until someone asks

    image = png(draw_phantom(secrets.randbits(32), lesion="lesion" in request.GET))
    return HttpResponse(image, "image/png", headers={"Content-Disposition": 'attachment; filename="phantom.png"'})
