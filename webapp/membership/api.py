from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from webapp.accounts.access import ADMINS
from webapp.membership import actions
from webapp.membership.models import Membership
from webapp.rest import valid


class JoinSerializer(serializers.Serializer):
    invitation = serializers.CharField(max_length=50_000)


class MembershipSerializer(serializers.ModelSerializer):
    class Meta:
        model = Membership
        fields = ["name", "url", "key", "joined", "last_contact", "problem"]


class MembershipView(APIView):
    roles = ADMINS
    serializer_class = MembershipSerializer

    def get(self, request: Request) -> Response:
        """The federation that this site belongs to."""
        membership = Membership.objects.first()
        if not membership:
            raise exceptions.NotFound("This site has not joined a federation.")
        return Response(MembershipSerializer(membership).data)

    @extend_schema(request=JoinSerializer, responses={201: MembershipSerializer})
    def post(self, request: Request) -> Response:
        """Join a federation with its coordinator's invitation."""
        return Response(MembershipSerializer(actions.join(**valid(JoinSerializer, request))).data, 201)

    def delete(self, request: Request) -> Response:
        """Leave the federation, and withdraw from its runs."""
        actions.leave()
        return Response(status=204)
