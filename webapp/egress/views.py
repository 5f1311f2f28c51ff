from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from webapp.accounts.access import ADMINS, requires
from webapp.egress.api import DepartureFilter
from webapp.egress.models import Kind
from webapp.pages import page_of


@requires(ADMINS)
def egress(request: HttpRequest) -> HttpResponse:
    departures = DepartureFilter(request.GET).qs
    context = {
        "page": page_of(request, departures),
        "total": departures.aggregate(count=Sum("count", default=0), size=Sum("size", default=0)),
        "kinds": Kind.choices,
    }
    return render(request, "egress/egress.html", context)
