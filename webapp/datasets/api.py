from drf_spectacular.utils import extend_schema
from rest_framework import mixins, parsers, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.accounts.access import ADMINS
from webapp.datasets import actions
from webapp.datasets.models import Dataset
from webapp.rest import UUID_PATTERN, TaskField, UpdatedFilter, valid
from webapp.uploads import FilesSerializer


class NewDatasetSerializer(FilesSerializer):
    name = serializers.CharField(max_length=100)
    task = TaskField()


class SkippedSerializer(serializers.Serializer):
    line = serializers.IntegerField()
    file = serializers.CharField()
    reason = serializers.CharField()


class DatasetSerializer(serializers.ModelSerializer):
    classes = serializers.DictField(child=serializers.IntegerField())
    skipped = SkippedSerializer(many=True)

    class Meta:
        model = Dataset
        fields = [
            *("id", "name", "task", "status", "reason", "done", "total"),
            *("studies", "patients", "classes", "skipped", "can_train", "needs_retry", "created", "updated"),
        ]


class DatasetFilter(UpdatedFilter):
    class Meta:
        model = Dataset
        fields = ["status", "task"]


class DatasetViewSet(mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet):
    roles = ADMINS
    queryset = Dataset.objects.all()
    serializer_class = DatasetSerializer
    filterset_class = DatasetFilter
    lookup_value_regex = UUID_PATTERN
    parser_classes = [parsers.MultiPartParser]

    @extend_schema(request=NewDatasetSerializer, responses={202: DatasetSerializer})
    def create(self, request: Request) -> Response:
        """Import a label table with its studies, as one zip or as files with their paths."""
        return Response(DatasetSerializer(actions.upload_dataset(**valid(NewDatasetSerializer, request))).data, 202)

    @extend_schema(request=None, responses={202: DatasetSerializer})
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, pk: str) -> Response:
        """Take up a failed import where it stopped, or prepare an outdated dataset anew."""
        return Response(DatasetSerializer(actions.retry(self.get_object())).data, 202)

    def perform_destroy(self, dataset: Dataset) -> None:
        actions.delete(dataset)
