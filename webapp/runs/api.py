from drf_spectacular.utils import extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.accounts.access import COORDINATORS
from webapp.rest import UUID_PATTERN, UpdatedFilter, valid
from webapp.runs import actions
from webapp.runs.models import Run
from webapp.runs.serializers import NewRunSerializer, RoundSerializer, RunSerializer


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
        return Response(RunSerializer(actions.plan_run(**valid(NewRunSerializer, request))).data, 201)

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
