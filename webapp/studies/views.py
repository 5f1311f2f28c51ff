import secrets
from uuid import UUID

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse

from inference.limits import MAX_BYTES, MAX_FILES, in_words
from webapp.accounts.access import ADMINS, CLINICIANS, has_role, requires
from webapp.choices import task_choices
from webapp.events.actions import socket_path
from webapp.events.models import Topic
from webapp.global_models.serving import served_version
from webapp.global_models.wording import about_model
from webapp.guide.steps import next_step
from webapp.pages import page_of
from webapp.rest import attachment
from webapp.studies.labels import label_choices, model_answer
from webapp.studies.listing import ORDERS, StudyFilter
from webapp.studies.models import UNDER_WAY, Review, Status, Study, Verdict
from webapp.studies.pictures import png
from webapp.studies.serializers import AnalysisSerializer
from webapp.studies.twins import twins

OTHERS_SHOWN = 8
FILTERS = [
    ("task", "Kind of study", [("", "All tasks"), *task_choices()]),
    ("verdict", "Result", [("", "Any result"), *Verdict.choices]),
    ("status", "Status", [("", "Any status"), *Status.choices]),
    ("review", "Review", [("", "Any review"), *Review.choices]),
    ("order", "Order", [("", "Newest first"), ("urgent", "Most urgent first"), ("oldest", "Oldest first")]),
]


@requires(CLINICIANS)
def worklist(request: HttpRequest) -> HttpResponse:
    context = {
        "socket": socket_path(Topic.STUDIES),
        "page": page_of(request, StudyFilter(request.GET, Study.objects.prefetch_related("latest")).qs),
        "filters": [
            (name, title, [(value, text, value == request.GET.get(name)) for value, text in choices])
            for name, title, choices in FILTERS
        ],
        "filtered": any(request.GET.get(name) for name in StudyFilter.base_filters if name != "order"),
        "guide": next_step() if has_role(request.user, ADMINS) else None,
        "limits": f"{MAX_FILES:,} files and {in_words(MAX_BYTES)}",
    }
    return render(request, "studies/worklist.html", context)


@requires(CLINICIANS)
def study(request: HttpRequest, pk: UUID, analysis: UUID | None = None) -> HttpResponse:
    socket = socket_path(Topic.STUDIES, pk)
    if "HX-Request" in request.headers and not Study.objects.filter(pk=pk).exists():  # deleted while it was open
        return HttpResponse(headers={"HX-Redirect": reverse("studies")})
    found = get_object_or_404(Study, pk=pk)
    shown = get_object_or_404(found.analyses, pk=analysis or found.latest_id)
    others = Study.objects.exclude(pk=pk)
    of_patient = others.filter(patient_id=found.patient_id) if found.patient_id else others.none()
    if found.patient_name:  # ids from two hospitals can coincide
        of_patient = of_patient.filter(Q(patient_name="") | Q(patient_name__iexact=found.patient_name))
    unreviewed = others.filter(review=Review.OPEN).exclude(status__in=UNDER_WAY)
    context = {
        "socket": socket,
        "study": found,
        "analysis": shown,
        "result": shown.result,
        "task": shown.definition,
        "is_latest": shown.pk == found.latest_id,
        "slices": AnalysisSerializer().get_slices(shown),
        "about_model": about_model(shown.model),
        "other_model": served_version(shown.task) not in ("", shown.served),
        "can_agree": model_answer(shown) is not None,
        "choices": label_choices(shown),
        "analyses": found.analyses.exclude(pk=shown.pk),
        "of_patient": of_patient.prefetch_related("latest")[:OTHERS_SHOWN],
        "twin": twins(found.content, found.patient_id).first(),
        "next": unreviewed.order_by(*ORDERS["urgent"]).first(),
    }
    return render(request, "studies/study.html", context)


@requires(CLINICIANS)
def phantom(request: HttpRequest) -> HttpResponse:
    """A new phantom to try the synthetic task with."""
    from inference.phantoms import draw_phantom  # OpenCV is not worth its memory until someone asks

    image = png(draw_phantom(secrets.randbits(32), lesion="lesion" in request.GET))
    return attachment(image, "phantom.png", "image/png")
