from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.accounts.access import COORDINATORS
from webapp.rest import NUMBER_PATTERN, UpdatedFilter, valid
from webapp.sites import actions
from webapp.sites.models import Site


class NewSiteSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=100)


class SiteSerializer(serializers.ModelSerializer):
    hours = serializers.CharField(help_text="When it trains.")

    class Meta:
        model = Site
        fields = [
            *("id", "name", "status", "online", "hours", "resting", "key"),
            *("last_seen", "invitation_expires", "created", "updated"),
        ]


class InvitedSiteSerializer(SiteSerializer):
    invitation = serializers.CharField(help_text="For the site's admin to paste. Shown this once.")

    class Meta(SiteSerializer.Meta):
        fields = [*SiteSerializer.Meta.fields, "invitation"]


class SiteFilter(UpdatedFilter):
    class Meta:
        model = Site
        fields = ["status"]


class SiteViewSet(viewsets.ReadOnlyModelViewSet):
    roles = COORDINATORS
    queryset = Site.objects.all()
    serializer_class = SiteSerializer
    filterset_class = SiteFilter
    lookup_value_regex = NUMBER_PATTERN

    @extend_schema(request=NewSiteSerializer, responses={201: InvitedSiteSerializer})
    def create(self, request: Request) -> Response:
        """Invite a new site."""
        return self._invited(*actions.add_site(**valid(NewSiteSerializer, request)))

    @extend_schema(request=None, responses={201: InvitedSiteSerializer})
    @action(detail=True, methods=["post"])
    def invite(self, request: Request, pk: str) -> Response:
        """Invite a site again: its invitation was lost, it was reinstalled or revoked, or this coordinator moved."""
        site = self.get_object()
        return self._invited(site, actions.invite(site))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def revoke(self, request: Request, pk: str) -> Response:
        """Refuse the site's key and invitation from now on."""
        site = self.get_object()
        actions.revoke(site)
        return Response(SiteSerializer(site).data)

    def _invited(self, site: Site, invitation: str) -> Response:
        return Response({**SiteSerializer(site).data, "invitation": invitation}, 201)
