from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.accounts.access import COORDINATORS
from webapp.rest import UUID_PATTERN, AnyAccept, UpdatedFilter, attachment, valid
from webapp.runs import actions, amendments
from webapp.runs.forecast import forecast
from webapp.runs.models import Run
from webapp.runs.planning import plan_run
from webapp.runs.serializers import (
    ForecastSerializer,
    NewRunSerializer,
    NewSitesSerializer,
    RosterSerializer,
    RoundSerializer,
    RunSerializer,
    TimelineSerializer,
)
from webapp.runs.timelines import lanes_of


class RunFilter(UpdatedFilter):
    class Meta:
        model = Run
        fields = ["status", "task"]


class RunViewSet(viewsets.ReadOnlyModelViewSet):
    """A run is `finished` once every site that is online serves its model."""

    roles = COORDINATORS
    queryset = Run.objects.prefetch_related("participations__site")
    serializer_class = RunSerializer
    filterset_class = RunFilter
    lookup_value_regex = UUID_PATTERN

    @extend_schema(request=NewRunSerializer, responses={201: RunSerializer})
    def create(self, request: Request) -> Response:
        """Plan a run, and put it before the sites' admins."""
        return Response(RunSerializer(plan_run(**valid(NewRunSerializer, request))).data, 201)

    @extend_schema(parameters=[RosterSerializer], responses=ForecastSerializer, filters=False)
    @action(detail=False)
    def forecast(self, request: Request) -> Response:
        """Before a run: the eligible patients, the dropouts that it could bear, and the hours in which it could go."""
        roster = RosterSerializer(data=request.query_params)
        roster.is_valid(raise_exception=True)
        return Response(ForecastSerializer(forecast(**roster.validated_data)).data)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def start(self, request: Request, pk: str) -> Response:
        """Start a planned run that enough sites have enrolled in."""
        return Response(RunSerializer(actions.start(self.get_object())).data)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def stop(self, request: Request, pk: str) -> Response:
        """End a run without a model."""
        return Response(RunSerializer(actions.stop(self.get_object())).data)

    @extend_schema(responses=RoundSerializer(many=True), filters=False)
    @action(detail=True)
    def rounds(self, request: Request, pk: str) -> Response:
        """The finished rounds: who answered, and the loss and metric on validation patients."""
        page = self.paginate_queryset(self.get_object().rounds.all())
        return self.get_paginated_response(RoundSerializer(page, many=True).data)

    @extend_schema(responses=TimelineSerializer(many=True), filters=False)
    @action(detail=True)
    def timeline(self, request: Request, pk: str) -> Response:
        """What each site was doing when, in each round. The newest comes first, and may be under way."""
        run = self.get_object()
        lanes = lanes_of(run, self.paginate_queryset(run.timelines.all()) or [])
        return self.get_paginated_response(TimelineSerializer(lanes, many=True).data)

    @extend_schema(request=NewSitesSerializer)
    @action(detail=True, methods=["post"])
    def amendment(self, request: Request, pk: str) -> Response:
        """Add sites. They join between two rounds, once they and all that take part have approved the new roster."""
        return Response(RunSerializer(amendments.propose(self.get_object(), **valid(NewSitesSerializer, request))).data)

    @extend_schema(responses={200: RunSerializer})
    @amendment.mapping.delete
    def take_back_amendment(self, request: Request, pk: str) -> Response:
        """Take back a longer roster that has not been approved."""
        return Response(RunSerializer(amendments.take_back(self.get_object())).data)

    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    @action(detail=True, content_negotiation_class=AnyAccept)
    def model(self, request: Request, pk: str) -> HttpResponse:
        """The run's model, as safetensors with its card."""
        if not (run := self.get_object()).trained:
            raise exceptions.NotFound("This run has no model.")
        return attachment(
            run.model_file.read_bytes(), f"{run.task}-{run.model}.safetensors", "application/octet-stream"
        )
