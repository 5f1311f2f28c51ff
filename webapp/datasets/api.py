import math

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inference.datasets.listing import Cause
from webapp.accounts.access import ADMINS
from webapp.datasets import actions, budget
from webapp.datasets.models import Dataset, Skip
from webapp.rest import UUID_PATTERN, TaskField, UpdatedFilter, valid
from webapp.uploads import FilesSerializer


class ConfirmationSerializer(serializers.Serializer):
    distinct_patients = serializers.BooleanField(
        default=False, help_text="Each study that has no patient id is of a different person."
    )


class NewDatasetSerializer(ConfirmationSerializer, FilesSerializer):
    files = serializers.ListField(child=serializers.FileField(allow_empty_file=True), default=list)
    from_studies = serializers.BooleanField(default=False, help_text="Take the studies that clinicians have labeled.")
    name = serializers.CharField(max_length=100, required=False)
    task = TaskField(required=False)
    extends = serializers.PrimaryKeyRelatedField(
        queryset=Dataset.objects.filter(extends=None),
        pk_field=serializers.UUIDField(),
        required=False,
        help_text="The dataset to add to, in place of a name and a task.",
    )
    confirm = serializers.BooleanField(default=False, help_text="Import it as soon as it has been previewed.")


class DatasetSerializer(serializers.ModelSerializer):
    classes = serializers.DictField(child=serializers.IntegerField(), help_text="Studies by label.")
    splits = serializers.DictField(child=serializers.IntegerField(), help_text="Patients by split.")
    skipped = serializers.DictField(child=serializers.IntegerField(), help_text="Rows and files left out, by cause.")
    measures = serializers.ListField(child=serializers.CharField(), help_text="Those that 90% of its patients have.")
    notes = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Dataset
        fields = [
            *("id", "name", "task", "extends", "from_studies", "status", "reason", "previewed", "done", "total"),
            *("studies", "patients", "classes", "splits", "measures", "unidentified", "near_duplicates"),
            *("skipped", "notes", "enough_patients", "can_train", "needs_retry", "created", "updated"),
        ]


class SpentSerializer(serializers.Serializer):
    epsilon = serializers.FloatField(help_text="Summed over runs, for the patient who has spent most.")
    delta = serializers.FloatField()
    exact_runs = serializers.IntegerField(help_text="Runs without differential privacy that had any of its patients.")


class BudgetSerializer(serializers.Serializer):
    budget = serializers.FloatField(
        source="privacy_budget", min_value=0, max_value=1e6, help_text="The most ε that a patient may spend."
    )
    private_only = serializers.BooleanField(default=False, help_text="Refuse runs without differential privacy.")
    spent = serializers.SerializerMethodField()

    @extend_schema_field(SpentSerializer)
    def get_spent(self, dataset: Dataset) -> dict:
        return SpentSerializer(budget.spent(dataset)).data

    def validate_budget(self, value: float) -> float:
        if math.isnan(value):
            raise serializers.ValidationError("Give a number.")
        return value


class SkipSerializer(serializers.ModelSerializer):
    class Meta:
        model = Skip
        fields = ["line", "file", "cause", "reason"]


class SkipQuerySerializer(serializers.Serializer):
    cause = serializers.ChoiceField([cause.value for cause in Cause], required=False)


class DatasetFilter(UpdatedFilter):
    class Meta:
        model = Dataset
        fields = ["status", "task", "extends"]


class DatasetViewSet(mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet):
    roles = ADMINS
    queryset = Dataset.objects.prefetch_related("additions")
    serializer_class = DatasetSerializer
    filterset_class = DatasetFilter
    lookup_value_regex = UUID_PATTERN

    @extend_schema(request={"multipart/form-data": NewDatasetSerializer}, responses={202: DatasetSerializer})
    def create(self, request: Request) -> Response:
        """Preview a dataset, or an addition to one, from a zip, files with their paths, or labeled studies."""
        return Response(DatasetSerializer(actions.start_import(**valid(NewDatasetSerializer, request))).data, 202)

    @extend_schema(request=ConfirmationSerializer, responses={202: DatasetSerializer})
    @action(detail=True, methods=["post"])
    def confirm(self, request: Request, pk: str) -> Response:
        """Import what the preview showed. To discard it instead, delete it."""
        dataset = actions.confirm(self.get_object(), **valid(ConfirmationSerializer, request))
        return Response(DatasetSerializer(dataset).data, 202)

    @extend_schema(request=None, responses={202: DatasetSerializer})
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, pk: str) -> Response:
        """Take up a failed import where it stopped, or prepare an outdated dataset anew."""
        return Response(DatasetSerializer(actions.retry(self.get_object())).data, 202)

    @extend_schema(parameters=[SkipQuerySerializer], responses=SkipSerializer(many=True), filters=False)
    @action(detail=True)
    def skipped(self, request: Request, pk: str) -> Response:
        """Each row and file that is left out, with the reason."""
        query = SkipQuerySerializer(data=request.query_params)
        query.is_valid(raise_exception=True)
        page = self.paginate_queryset(self.get_object().skips.filter(**query.validated_data))
        return self.get_paginated_response(SkipSerializer(page, many=True).data)

    @extend_schema(responses=BudgetSerializer)
    @action(detail=True)
    def privacy(self, request: Request, pk: str) -> Response:
        """Its privacy budget, and what its patients have spent."""
        return Response(BudgetSerializer(self.get_object().whole).data)

    @extend_schema(request=BudgetSerializer, responses=BudgetSerializer)
    @privacy.mapping.put
    def set_privacy(self, request: Request, pk: str) -> Response:
        """Set its privacy budget, for enrollments from now on."""
        return Response(
            BudgetSerializer(actions.set_budget(self.get_object(), **valid(BudgetSerializer, request))).data
        )

    def perform_destroy(self, dataset: Dataset) -> None:
        actions.delete(dataset)
