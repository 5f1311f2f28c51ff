import django_filters
from django.http import Http404, HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import parsers, viewsets
from rest_framework.decorators import action
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from inference.errors import Refused
from inference.prepared import Prepared
from webapp.accounts.access import CLINICIANS
from webapp.choices import task_choices
from webapp.rest import NUMBER_PATTERN, UUID_PATTERN, AnyAccept, UpdatedFilter, valid
from webapp.studies import actions
from webapp.studies.models import Status, Study
from webapp.studies.pictures import mask_overlay, png
from webapp.studies.serializers import (
    AgainSerializer,
    AnalysisSerializer,
    LabelSerializer,
    NewLabelSerializer,
    StudySerializer,
    UploadSerializer,
)

FIELD_PARSERS = [parsers.JSONParser, parsers.FormParser, parsers.MultiPartParser]
KEY = OpenApiParameter(
    "Idempotency-Key",
    location=OpenApiParameter.HEADER,
    description="Repeating an upload with the same key returns the first study and stores nothing new.",
)


class StudyFilter(UpdatedFilter):
    status = django_filters.ChoiceFilter("latest__status", choices=Status.choices)
    task = django_filters.ChoiceFilter("latest__task", choices=task_choices)

    class Meta:
        model = Study
        fields = ["reference", "patient_id"]


class StudyViewSet(viewsets.ReadOnlyModelViewSet):
    roles = CLINICIANS
    queryset = Study.objects.select_related("latest")
    serializer_class = StudySerializer
    filterset_class = StudyFilter
    lookup_value_regex = UUID_PATTERN
    parser_classes = [parsers.MultiPartParser]

    @extend_schema(request=UploadSerializer, responses={202: StudySerializer}, parameters=[KEY])
    def create(self, request: Request) -> Response:
        """Upload one study: DICOM files or a zip of them, a NIfTI, Analyze or MGZ volume, or images."""
        key = request.headers.get("Idempotency-Key", "")
        if len(key) > 255:
            raise Refused("An Idempotency-Key has at most 255 characters.")
        study = actions.upload_study(request.user, key, **valid(UploadSerializer, request))
        return Response(StudySerializer(study).data, 202)

    @extend_schema(responses=AnalysisSerializer(many=True), filters=False)
    @action(detail=True, parser_classes=FIELD_PARSERS)
    def analyses(self, request: Request, pk: str) -> Response:
        """Every analysis of the study, newest first, with the addresses of its slices and masks."""
        page = self.paginate_queryset(self.get_object().analyses.all())
        return self.get_paginated_response(AnalysisSerializer(page, many=True).data)

    @extend_schema(request=AgainSerializer, responses={202: StudySerializer})
    @analyses.mapping.post
    def analyse_again(self, request: Request, pk: str) -> Response:
        """Analyse the study again with the newest model, for another task or on another series."""
        study = actions.analyse_again(self.get_object(), **valid(AgainSerializer, request))
        return Response(StudySerializer(study).data, 202)

    @extend_schema(request=NewLabelSerializer, responses=LabelSerializer)
    @action(detail=True, methods=["post"], parser_classes=FIELD_PARSERS)
    def label(self, request: Request, pk: str) -> Response:
        """Agree with the latest result or correct it. A dataset can be imported from labeled studies."""
        label = actions.label_study(self.get_object(), request.user, **valid(NewLabelSerializer, request))
        return Response(LabelSerializer(label).data)

    @extend_schema(responses={204: None})
    @label.mapping.delete
    def remove_label(self, request: Request, pk: str) -> Response:
        actions.remove_label(self.get_object())
        return Response(status=204)

    @extend_schema(responses={(200, "image/png"): bytes})
    @action(
        detail=True,
        url_path=f"analyses/(?P<analysis>{UUID_PATTERN})/(?P<layer>image|mask)/(?P<index>{NUMBER_PATTERN})",
        content_negotiation_class=AnyAccept,
    )
    def picture(self, request: Request, pk: str, analysis: str, layer: str, index: str) -> HttpResponse:
        """A slice as the model saw it, or SAM's mask to lay over it."""
        found = get_object_or_404(self.get_object().analyses, pk=analysis)
        if int(index) >= found.slices:
            raise Http404
        prepared = Prepared.load(found.prepared_file)
        pixels = prepared.images[int(index)] if layer == "image" else mask_overlay(prepared.masks[int(index)])
        return HttpResponse(png(pixels), content_type="image/png")
