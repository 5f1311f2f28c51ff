from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from webapp.accounts.access import ADMINS, requires
from webapp.guide.steps import next_step, steps


@requires(ADMINS)
def guide(request: HttpRequest) -> HttpResponse:
    return render(request, "guide/guide.html", {"steps": steps(), "next": next_step()})
