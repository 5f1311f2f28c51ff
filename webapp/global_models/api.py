from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import parsers, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inference.tasks import TASKS, Task
from webapp.accounts.access import ADMINS, CLINICIANS
from webapp.global_models import actions
from webapp.global_models.models import GlobalModel, Measurement, Status
from webapp.global_models.serving import Available, available, existing, served_version, usable
from webapp.lists import ComputedList
from webapp.rest import AnyAccept, UpdatedFilter, attachment, valid


class MeasurementSerializer(serializers.ModelSerializer):
    figures = serializers.DictField(allow_null=True)

    class Meta:
        model = Measurement
        fields = ["pending", "problem", "cohort", "figures", "updated"]


class AvailableModelSerializer(serializers.Serializer):
    version = serializers.CharField()
    task = serializers.CharField(source="card.task")
    origin = serializers.CharField(help_text="starter, federation or import.")
    run = serializers.UUIDField(source="row.run", allow_null=True)
    status = serializers.ChoiceField(Status.choices)
    reason = serializers.CharField(source="row.reason", allow_null=True)
    served = serializers.BooleanField()
    pinned = serializers.BooleanField()
    card = serializers.SerializerMethodField()
    measurement = MeasurementSerializer(allow_null=True, help_text="On this site's held-out patients.")
    received = serializers.DateTimeField(source="row.received", allow_null=True)
    updated = serializers.DateTimeField(source="row.updated", allow_null=True)

    def get_card(self, model: Available) -> dict:
        return model.card.model_dump(mode="json")


class ModelFileSerializer(serializers.Serializer):
    file = serializers.FileField()


class TaskSerializer(serializers.Serializer):
    name = serializers.CharField()
    title = serializers.CharField()
    labels = serializers.ListField(child=serializers.CharField())
    multi_label = serializers.BooleanField()
    synthetic = serializers.BooleanField()
    model = serializers.SerializerMethodField(help_text="The version that this site serves.")

    def get_model(self, task: Task) -> str | None:
        return served_version(task.name) or None


class ModelFilter(UpdatedFilter):
    class Meta:
        model = GlobalModel
        fields = ["task", "status", "run"]


class ModelViewSet(viewsets.GenericViewSet):
    roles = CLINICIANS
    queryset = usable()
    serializer_class = AvailableModelSerializer
    filterset_class = ModelFilter
    lookup_field = "version"
    lookup_value_regex = "[0-9a-f]{12}"

    def list(self, request: Request) -> Response:
        """The models that came from runs or were imported, newest first."""
        page = self.paginate_queryset(self.filter_queryset(self.get_queryset()))
        return self.get_paginated_response(AvailableModelSerializer(map(available, page), many=True).data)

    def retrieve(self, request: Request, version: str) -> Response:
        """Any model that the site has, a starter too."""
        return Response(AvailableModelSerializer(existing(version)).data)

    @extend_schema(request=ModelFileSerializer, responses={202: AvailableModelSerializer})
    @action(detail=False, methods=["post"], url_path="import", roles=ADMINS, parser_classes=[parsers.MultiPartParser])
    def import_file(self, request: Request) -> Response:
        """Import an exported model. It is served if it passes the check that a run's model must pass."""
        model = actions.import_model(valid(ModelFileSerializer, request)["file"].path)
        return Response(AvailableModelSerializer(model).data, 202)

    @extend_schema(responses={(200, "application/octet-stream"): bytes})
    @action(detail=True, roles=ADMINS, content_negotiation_class=AnyAccept)
    def export(self, request: Request, version: str) -> HttpResponse:
        """The model as a safetensors file, with its card in the metadata."""
        model = existing(version)
        name = f"{model.card.task}-{version}.safetensors"
        return attachment(model.file.read_bytes(), name, "application/octet-stream")

    @extend_schema(request=None)
    @action(detail=True, methods=["post"], roles=ADMINS)
    def measure(self, request: Request, version: str) -> Response:
        """Measure it on this site's held-out patients. A model that is held back is judged anew."""
        actions.measure(existing(version))
        return self.retrieve(request, version)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"], roles=ADMINS)
    def pin(self, request: Request, version: str) -> Response:
        """Serve it whatever else arrives."""
        actions.pin(existing(version))
        return self.retrieve(request, version)

    @extend_schema(responses={204: None})
    @pin.mapping.delete
    def unpin(self, request: Request, version: str) -> Response:
        actions.unpin(existing(version))
        return Response(status=204)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"], url_path="roll-back", roles=ADMINS)
    def roll_back(self, request: Request, version: str) -> Response:
        """Stop serving it, and serve the model before it."""
        actions.roll_back(existing(version), request.user)
        return self.retrieve(request, version)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"], roles=ADMINS)
    def accept(self, request: Request, version: str) -> Response:
        """Accept a model that was held back or rolled back."""
        actions.accept(existing(version), request.user)
        return self.retrieve(request, version)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"], roles=ADMINS)
    def dismiss(self, request: Request, version: str) -> Response:
        """Leave it held back, and end the notice of that."""
        actions.dismiss(existing(version))
        return self.retrieve(request, version)


class TaskViewSet(ComputedList):
    """The tasks, each with the model that this site serves for it."""

    roles = CLINICIANS
    serializer_class = TaskSerializer

    def items(self) -> list[Task]:
        return list(TASKS.values())
