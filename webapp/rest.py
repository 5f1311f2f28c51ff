"""What the API's lists and fields have in common."""

from typing import Any

import django_filters
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from rest_framework import negotiation, pagination, serializers
from rest_framework.request import Request

from webapp.choices import task_choices

UUID_PATTERN = "[0-9a-fA-F-]{36}"
NUMBER_PATTERN = "[0-9]{1,9}"


class Pagination(pagination.PageNumberPagination):
    page_size = 50
    page_size_query_param = "page_size"
    max_page_size = 500


class UpdatedFilter(django_filters.FilterSet):
    updated_after = django_filters.IsoDateTimeFilter("updated", "gt")


class TaskField(serializers.ChoiceField):
    def __init__(self, *, required: bool = True) -> None:
        choices = task_choices()
        unknown = f"“{{input}}” is not a task. Use {', '.join(name for name, _ in choices)}."
        super().__init__(choices, required=required, error_messages={"invalid_choice": unknown})


def valid(serializer: type[serializers.Serializer], request: Request, *, partial: bool = False) -> dict[str, Any]:
    """The request's fields, or a 400 that says what is wrong with each."""
    checked = serializer(data=request.data, partial=partial)
    checked.is_valid(raise_exception=True)
    return checked.validated_data


def attachment(content: bytes, name: str, content_type: str) -> HttpResponse:
    return HttpResponse(content, content_type, headers={"Content-Disposition": content_disposition_header(True, name)})


class AnyAccept(negotiation.DefaultContentNegotiation):
    """For an endpoint that returns a file: whatever the caller accepts, an error is JSON."""

    def select_renderer(self, request: Request, renderers: list[Any], format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type
