"""Apart from `webapp.rest`, which the REST framework imports while it defines its viewsets."""

from collections.abc import Callable, Sequence

from rest_framework import viewsets
from rest_framework.request import Request
from rest_framework.response import Response


class ComputedList(viewsets.GenericViewSet):
    """A list, in pages like any other, of things that are not rows."""

    filter_backends = ()
    items: Callable[[], Sequence[object]]

    def list(self, request: Request) -> Response:
        return self.get_paginated_response(self.get_serializer(self.paginate_queryset(self.items()), many=True).data)
