from django.http import Http404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from inference.tasks import TASKS
from webapp.accounts.access import ADMINS
from webapp.monitor.trends import trends


class WeekSerializer(serializers.Serializer):
    start = serializers.DateField()
    analyses = serializers.IntegerField()
    refused = serializers.IntegerField()
    failed = serializers.IntegerField()
    inconclusive = serializers.IntegerField()
    findings = serializers.IntegerField()
    mean_score = serializers.FloatField(allow_null=True, help_text="Of the highest finding; for brain age, the gap.")
    reviewed = serializers.IntegerField()
    agreed = serializers.IntegerField()


class CommonRefusalSerializer(serializers.Serializer):
    reason = serializers.CharField()
    count = serializers.IntegerField()


class TrendsSerializer(serializers.Serializer):
    task = serializers.CharField()
    weeks = WeekSerializer(many=True)
    refusals = CommonRefusalSerializer(many=True)
    changes = serializers.ListField(child=serializers.CharField(), help_text="What has moved beyond noise.")


class TrendsView(APIView):
    roles = ADMINS

    @extend_schema(
        responses=TrendsSerializer, parameters=[OpenApiParameter("task", str, OpenApiParameter.PATH, enum=list(TASKS))]
    )
    def get(self, request: Request, task: str) -> Response:
        """A task's refusals, scores and clinicians' agreement by week."""
        if task not in TASKS:
            raise Http404("There is no such task.")
        return Response(TrendsSerializer(trends(task)).data)
