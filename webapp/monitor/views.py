from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from inference.tasks import TASKS
from webapp.accounts.access import ADMINS, requires
from webapp.monitor.api import WeekSerializer
from webapp.monitor.trends import FEWEST, RECENT_WEEKS, WEEKS, Trends, trends
from webapp.studies.models import Analysis

SHARES = {
    "Refused": ("refused", "analyses"),
    "Inconclusive": ("inconclusive", "analyses"),
    "With a finding": ("findings", "analyses"),
    "Clinicians agreed": ("agreed", "reviewed"),
}


@requires(ADMINS)
def monitor(request: HttpRequest) -> HttpResponse:
    used = {name: task for name, task in TASKS.items() if Analysis.objects.filter(task=name).exists()}
    context: dict[str, object] = {"used": used.values()}
    if task := used.get(request.GET.get("task", "")) or next(iter(used.values()), None):
        found = trends(task.name)
        context |= {
            "task": task,
            "recent_weeks": RECENT_WEEKS,
            "earlier": WEEKS - RECENT_WEEKS,
            "fewest": FEWEST,
            "trends": found,
            "weeks": WeekSerializer(found.weeks, many=True).data,
            "analyses": found.total("analyses", recent=True),
            "shares": [(title, *_shares(found, *counts)) for title, counts in SHARES.items()],
        }
    return render(request, "monitor/monitor.html", context)


def _shares(found: Trends, part: str, whole: str) -> list[float | None]:
    """Of the recent weeks, and of those before."""
    totals = [[found.total(count, recent=recent) for count in (part, whole)] for recent in (True, False)]
    return [some / every if every else None for some, every in totals]
