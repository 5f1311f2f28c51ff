"""What every page is given."""

from django.conf import settings
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest

from inference.results import NOTICE
from inference.tasks import TASKS
from webapp.membership.models import Membership
from webapp.notices.current import notices_for


def place_name() -> str:
    return Membership.objects.values_list("name", flat=True).first() or settings.ROLE.capitalize()


def installation(request: HttpRequest) -> dict[str, object]:
    return {
        "role": settings.ROLE,
        "place": place_name(),
        "tasks": TASKS.values(),
        "notice": NOTICE,
        "notices": notices_for(getattr(request, "user", None)),  # a request to a wrong host has none
    }


def page_of(request: HttpRequest, rows: QuerySet) -> Page:
    return Paginator(rows, 50).get_page(request.GET.get("page"))
