from django.http import Http404, HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, parsers, viewsets
from rest_framework.decorators import action
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from inference.errors import Refused
from webapp.accounts.access import CLINICIANS
from webapp.errors import Conflict
from webapp.global_models.wording import about_model
from webapp.pages import place_name
from webapp.rest import NUMBER_PATTERN, UUID_PATTERN, AnyAccept, attachment, valid
from webapp.studies import actions, serializers
from webapp.studies.exports import as_csv
from webapp.studies.listing import StudyFilter
from webapp.studies.models import Analysis, Study
from webapp.studies.pictures import LAYERS, png
from webapp.studies.twins import with_twin_patients

FIELD_PARSERS = [parsers.JSONParser, parsers.FormParser, parsers.MultiPartParser]
ANALYSIS = f"analyses/(?P<analysis>{UUID_PATTERN})"
KEY = OpenApiParameter(
    "Idempotency-Key",
    location=OpenApiParameter.HEADER,
    description="With a key, only an upload that repeats the key counts as a repeat.",
)


class StudyViewSet(mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet):
    roles = CLINICIANS
    queryset = with_twin_patients(Study.objects.prefetch_related("latest", "labels__clinician"))
    serializer_class = serializers.StudySerializer
    filterset_class = StudyFilter
    lookup_value_regex = UUID_PATTERN
    parser_classes = [parsers.MultiPartParser]

    @extend_schema(
        request=serializers.UploadSerializer, responses={202: serializers.UploadedSerializer}, parameters=[KEY]
    )
    def create(self, request: Request) -> Response:
        """Upload one study: DICOM files or a zip of them, a volume, images, or tables of measures."""
        key = request.headers.get("Idempotency-Key", "")
        if len(key) > 255 or not key.isprintable():
            raise Refused("An Idempotency-Key has at most 255 characters, all printable.")
        study, repeated = actions.upload_study(request.user, key, **valid(serializers.UploadSerializer, request))
        return Response({**serializers.StudySerializer(study).data, "repeated": repeated}, 202)

    def perform_destroy(self, study: Study) -> None:
        actions.delete(study)

    @extend_schema(responses={(200, "text/csv"): bytes}, filters=True)
    @action(detail=False, content_negotiation_class=AnyAccept)
    def export(self, request: Request) -> HttpResponse:
        """Every study that the filters match, with its latest result, as CSV."""
        return attachment(as_csv(self.filter_queryset(self.get_queryset())), "studies.csv", "text/csv; charset=utf-8")

    @extend_schema(responses=serializers.AnalysisSerializer(many=True), filters=False)
    @action(detail=True, parser_classes=FIELD_PARSERS)
    def analyses(self, request: Request, pk: str) -> Response:
        """Every analysis of the study, newest first, with the addresses of its pictures and its report."""
        page = self.paginate_queryset(self.get_object().analyses.all())
        return self.get_paginated_response(serializers.AnalysisSerializer(page, many=True).data)

    @extend_schema(request=serializers.AgainSerializer, responses={202: serializers.StudySerializer})
    @analyses.mapping.post
    def analyse_again(self, request: Request, pk: str) -> Response:
        """Analyse the study again with the served model, for another task or on another series."""
        study = actions.analyse_again(self.get_object(), **valid(serializers.AgainSerializer, request))
        return Response(serializers.StudySerializer(study).data, 202)

    @extend_schema(request=serializers.NewLabelSerializer, responses=serializers.LabelSerializer)
    @action(detail=True, methods=["post"], parser_classes=FIELD_PARSERS)
    def label(self, request: Request, pk: str) -> Response:
        """Agree with the latest result or correct it. A dataset can be imported from labeled studies."""
        label = actions.label_study(self.get_object(), request.user, **valid(serializers.NewLabelSerializer, request))
        return Response(serializers.LabelSerializer(label).data)

    @extend_schema(responses={204: None})
    @label.mapping.delete
    def remove_label(self, request: Request, pk: str) -> Response:
        actions.remove_label(self.get_object())
        return Response(status=204)

    @extend_schema(responses={(200, "application/pdf"): bytes})
    @action(detail=True, url_path=f"{ANALYSIS}/report", content_negotiation_class=AnyAccept)
    def report(self, request: Request, pk: str, analysis: str) -> HttpResponse:
        """An analysis as a PDF."""
        from webapp.studies.report import as_pdf  # reportlab is not worth its memory until someone asks

        found = self._analysis(pk, analysis)
        if found.under_way:
            raise Conflict("This analysis has no result yet. Wait for it.")
        content = as_pdf(found, place_name(), about_model(found.model))
        return attachment(content, f"report-{found.created:%Y-%m-%d}-{found.id.hex[:8]}.pdf", "application/pdf")

    @extend_schema(responses={(200, "image/png"): bytes})
    @action(
        detail=True,
        url_path=f"{ANALYSIS}/(?P<layer>{'|'.join(LAYERS)})/(?P<index>{NUMBER_PATTERN})",
        content_negotiation_class=AnyAccept,
    )
    def picture(self, request: Request, pk: str, analysis: str, layer: str, index: str) -> HttpResponse:
        """A slice as the model saw it, or SAM's mask or the heat map to lay over it."""
        found = self._analysis(pk, analysis)
        name = found.heat if layer == "heat" else found.prepared
        if int(index) >= found.slices or not name:
            raise Http404
        return HttpResponse(png(LAYERS[layer](found.study.folder / name, int(index))), content_type="image/png")

    def _analysis(self, study: str, analysis: str) -> Analysis:
        return get_object_or_404(Analysis.objects.select_related("study"), study=study, pk=analysis)
