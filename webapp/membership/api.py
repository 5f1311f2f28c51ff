from typing import Any
from zoneinfo import available_timezones

from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from federation.diagnosis import Stage
from inference.errors import Refused
from webapp.accounts.access import ADMINS
from webapp.membership import actions
from webapp.membership.models import Membership, Policy
from webapp.rest import valid


class JoinSerializer(serializers.Serializer):
    invitation = serializers.CharField(max_length=50_000)


class MembershipSerializer(serializers.ModelSerializer):
    class Meta:
        model = Membership
        fields = ["name", "url", "key", "joined", "last_contact", "problem"]


class ConnectionSerializer(serializers.Serializer):
    failed = serializers.ChoiceField([stage.value for stage in Stage], allow_null=True, help_text="Null if it works.")
    passed = serializers.ListField(child=serializers.CharField(), help_text="The stages before that one.")
    detail = serializers.CharField()


class PolicySerializer(serializers.ModelSerializer):
    threads = serializers.IntegerField(
        min_value=1, max_value=1024, allow_null=True, required=False, help_text="For all runs together."
    )

    class Meta:
        model = Policy
        fields = ["training_from", "training_until", "time_zone", "threads", "shares_counts"]

    def validate_time_zone(self, name: str) -> str:
        if name not in available_timezones():
            raise serializers.ValidationError(f"“{name}” is not a time zone. Give a name such as Europe/Paris.")
        return name

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        times = {time and (time.hour, time.minute) for time in map(fields.get, ("training_from", "training_until"))}
        if times != {None} and (None in times or len(times) < 2):
            raise Refused("Give two different times for the training hours, or neither to train all day.")
        return fields


class PolicyView(APIView):
    roles = ADMINS
    serializer_class = PolicySerializer

    def get(self, request: Request) -> Response:
        """When this site trains, on how many threads, and whether it tells the coordinator its patient counts."""
        return Response(PolicySerializer(Policy.current()).data)

    def put(self, request: Request) -> Response:
        """Replace the policy. It holds within seconds, for runs under way too."""
        return Response(PolicySerializer(actions.set_policy(**valid(PolicySerializer, request))).data)


class MembershipView(APIView):
    roles = ADMINS
    serializer_class = MembershipSerializer

    def get(self, request: Request) -> Response:
        """The federation that this site belongs to."""
        return Response(MembershipSerializer(_membership()).data)

    @extend_schema(request=JoinSerializer, responses={201: MembershipSerializer})
    def post(self, request: Request) -> Response:
        """Join a federation with its coordinator's invitation."""
        return Response(MembershipSerializer(actions.join(**valid(JoinSerializer, request))).data, 201)

    def delete(self, request: Request) -> Response:
        """Leave the federation, and withdraw from its runs."""
        actions.leave()
        return Response(status=204)


class ConnectionView(APIView):
    roles = ADMINS

    @extend_schema(request=None, responses=ConnectionSerializer)
    def post(self, request: Request) -> Response:
        """Test the connection to the coordinator."""
        fault, stages = actions.find_fault(_membership()), list(Stage)
        if not fault:
            return Response(
                {"failed": None, "passed": stages, "detail": "The coordinator answers, and knows this site."}
            )
        return Response({"failed": fault.stage, "passed": stages[: stages.index(fault.stage)], "detail": fault.detail})


def _membership() -> Membership:
    if not (membership := Membership.objects.first()):
        raise exceptions.NotFound("This site has not joined a federation.")
    return membership
