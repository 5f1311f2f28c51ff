from rest_framework import mixins, serializers, viewsets

from webapp.accounts.access import ADMINS
from webapp.egress.models import Departure
from webapp.rest import UpdatedFilter


class DepartureSerializer(serializers.ModelSerializer):
    class Meta:
        model = Departure
        fields = ["id", "kind", "what", "recipient", "run", "count", "size", "created", "updated"]


class DepartureFilter(UpdatedFilter):
    class Meta:
        model = Departure
        fields = ["kind", "run"]


class DepartureViewSet(mixins.ListModelMixin, viewsets.GenericViewSet):
    """Everything that this site has sent or tried to send, newest first. `size` is in bytes, for all of `count`."""

    roles = ADMINS
    queryset = Departure.objects.all()
    serializer_class = DepartureSerializer
    filterset_class = DepartureFilter
