"""Plans, times and timelines, as the pages of runs show them."""

from collections.abc import Sequence
from datetime import datetime

from django import template
from django.utils import timezone

from federation.plans import Plan
from inference.tasks import TASKS
from webapp.runs.timelines import TOPICS, Lane, Lanes

register = template.Library()

_UNITS = ((86_400, "days"), (3600, "h"), (60, "min"))


@register.filter
def duration(seconds: float) -> str:
    for size, unit in _UNITS:
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.{0 if seconds >= 10 else 1}f} s"


@register.filter
def ago(moment: datetime | None) -> str:
    if not moment:
        return "Never"
    seconds = (timezone.now() - moment).total_seconds()
    return "Just now" if seconds < 10 else f"{duration(seconds)} ago"


@register.filter
def topic_in_words(topic: str) -> str:
    return TOPICS.get(topic, topic)


@register.filter
def strategy_name(strategy: str) -> str:
    """`fedavg` as `FedAvg`."""
    return f"Fed{strategy[3:].capitalize()}" if strategy.startswith("fed") else strategy.upper()


@register.filter
def roughly(seconds: float) -> str:
    return "under 2 min" if seconds < 120 else f"about {duration(seconds)}"


@register.filter
def changed_settings(plan: Plan) -> list[tuple[str, object]]:
    """Where its recipe departs from the task's own of that name."""
    preset, shown = TASKS[plan.task].recipes[plan.recipe.name], {"rounds", "strategy", "columns"}
    return [(name, value) for name, value in plan.recipe if name not in shown and value != getattr(preset, name)]


@register.filter
def by_site(timelines: Sequence[Lanes]) -> list[tuple[tuple[Lane, float], ...]]:
    """For each site, its lane in each round, with that round's length."""
    return list(zip(*([(lane, one.seconds) for lane in one.lanes] for one in timelines), strict=True))
