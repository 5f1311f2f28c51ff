from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.accounts.access import ADMINS
from webapp.datasets.models import Dataset
from webapp.enrollments import actions
from webapp.enrollments.models import Enrollment
from webapp.enrollments.offers import offers
from webapp.rest import UUID_PATTERN, UpdatedFilter, valid


class EnrollSerializer(serializers.Serializer):
    plan_hash = serializers.CharField(help_text="Of the plan that you have read and approve.")
    dataset = serializers.PrimaryKeyRelatedField(queryset=Dataset.objects.all(), pk_field=serializers.UUIDField())


class AmendmentAnswerSerializer(serializers.Serializer):
    plan_hash = serializers.CharField(help_text="The enrollment's `amendment_hash`.")
    approve = serializers.BooleanField()


class EnrollmentSerializer(serializers.ModelSerializer):
    plan = serializers.DictField()
    amendment = serializers.DictField(allow_null=True, help_text="The plan with a longer roster, if one is proposed.")
    results = serializers.DictField(
        allow_null=True, help_text="`federated` and `siloed`: evaluations on this site's test patients."
    )
    what_leaves = serializers.ListField(child=serializers.CharField(), source="parsed_plan.what_leaves")

    class Meta:
        model = Enrollment
        fields = [
            *("id", "task", "plan", "plan_hash", "what_leaves", "status", "dataset"),
            *("amendment", "amendment_hash", "approves_amendment"),
            *("run_status", "round", "stage", "done", "total", "problem", "results", "created", "updated"),
        ]


class OfferSerializer(serializers.Serializer):
    dataset = serializers.UUIDField(source="dataset.pk")
    problem = serializers.CharField(help_text="Why it cannot take part. Empty if it can.")
    seconds = serializers.FloatField(allow_null=True, help_text="Roughly how long this site would compute, on a CPU.")


class EnrollmentFilter(UpdatedFilter):
    class Meta:
        model = Enrollment
        fields = ["status", "run_status", "task"]


class EnrollmentViewSet(viewsets.ReadOnlyModelViewSet):
    """The runs that this site has been asked into. An enrollment has its run's id."""

    roles = ADMINS
    queryset = Enrollment.objects.all()
    serializer_class = EnrollmentSerializer
    filterset_class = EnrollmentFilter
    lookup_value_regex = UUID_PATTERN

    @extend_schema(responses=OfferSerializer(many=True), filters=False)
    @action(detail=True)
    def datasets(self, request: Request, pk: str) -> Response:
        """This site's datasets for the task: whether each fits the plan, and how long it would take."""
        page = self.paginate_queryset(offers(self.get_object().parsed_plan))
        return self.get_paginated_response(OfferSerializer(page, many=True).data)

    @extend_schema(request=EnrollSerializer)
    @action(detail=True, methods=["post"])
    def enroll(self, request: Request, pk: str) -> Response:
        """Approve the plan, and train on a dataset once the run starts."""
        return self._shown(actions.enroll(self.get_object(), **valid(EnrollSerializer, request)))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def decline(self, request: Request, pk: str) -> Response:
        """Stay out of the run. The site can still enroll until it ends."""
        return self._shown(actions.decline(self.get_object()))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def pause(self, request: Request, pk: str) -> Response:
        """Stop training and sending, until resumed."""
        return self._shown(actions.pause(self.get_object()))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def resume(self, request: Request, pk: str) -> Response:
        """Take part again after a pause."""
        return self._shown(actions.resume(self.get_object()))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def withdraw(self, request: Request, pk: str) -> Response:
        """Leave the run for good. What was already summed stays in the model."""
        return self._shown(actions.withdraw(self.get_object()))

    @extend_schema(request=AmendmentAnswerSerializer)
    @action(detail=True, methods=["post"])
    def amendment(self, request: Request, pk: str) -> Response:
        """Approve or reject a longer roster."""
        return self._shown(actions.answer_amendment(self.get_object(), **valid(AmendmentAnswerSerializer, request)))

    def _shown(self, enrollment: Enrollment) -> Response:
        return Response(EnrollmentSerializer(enrollment).data)
