"""Template filters."""

from datetime import datetime

from django import template
from django.utils.html import format_html

register = template.Library()


@register.filter
def in_words(label: str) -> str:
    """`no_tumor` as `No tumor`."""
    return (label[:1].upper() + label[1:]).replace("_", " ")


@register.filter
def figure(value: float | None) -> str:
    return "—" if value is None or value == "" else f"{value:.3f}"


@register.filter
def percent(share: float | None) -> str:
    """With a decimal where whole percents would hide a rare finding's score, or pass for certainty."""
    if share is None or share == "":
        return "—"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


@register.filter
def when(moment: datetime | None) -> str:
    """A time that the browser rewrites in its own time zone."""
    if not moment:
        return "—"
    return format_html('<time datetime="{}">{}</time>', moment.isoformat(), f"{moment:%Y-%m-%d %H:%M} UTC")


@register.filter
def badge(status: str, text: str = "") -> str:
    return format_html('<span class="badge {}">{}</span>', status, text or in_words(status))
