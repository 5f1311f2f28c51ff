from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from inference.tasks import TASKS, Task
from webapp.accounts.access import CLINICIANS
from webapp.global_models.models import GlobalModel
from webapp.global_models.serving import serving
from webapp.rest import UUID_PATTERN, UpdatedFilter


class GlobalModelSerializer(serializers.ModelSerializer):
    card = serializers.DictField()

    class Meta:
        model = GlobalModel
        fields = ["run", "task", "version", "card", "updated"]


class TaskSerializer(serializers.Serializer):
    name = serializers.CharField()
    title = serializers.CharField()
    labels = serializers.ListField(child=serializers.CharField())
    multi_label = serializers.BooleanField()
    synthetic = serializers.BooleanField()
    model = serializers.SerializerMethodField(help_text="The version that this site serves.")

    def get_model(self, task: Task) -> str | None:
        served = serving(task.name)
        return served.card.version if served else None


class ModelFilter(UpdatedFilter):
    class Meta:
        model = GlobalModel
        fields = ["task"]


class ModelViewSet(viewsets.ReadOnlyModelViewSet):
    """The models that this site has received from its federation, newest first."""

    roles = CLINICIANS
    queryset = GlobalModel.objects.all()
    serializer_class = GlobalModelSerializer
    filterset_class = ModelFilter
    lookup_value_regex = UUID_PATTERN


class TaskViewSet(viewsets.GenericViewSet):
    roles = CLINICIANS
    serializer_class = TaskSerializer
    filter_backends = ()

    @extend_schema(responses=TaskSerializer(many=True))
    def list(self, request: Request) -> Response:
        page = self.paginate_queryset(tuple(TASKS.values()))
        return self.get_paginated_response(TaskSerializer(page, many=True).data)
