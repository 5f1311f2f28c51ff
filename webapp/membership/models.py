from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db import models
from django.utils import timezone

from federation.hours import Hours
from federation.invitations import Coordinator
from federation.link import Link


class Membership(models.Model):
    """A site belongs to one federation, so there is at most one row."""

    id = models.PositiveSmallIntegerField(primary_key=True, editable=False)  # always 1
    name = models.CharField(max_length=100)  # this site's, as the federation knows it
    url = models.CharField(max_length=500)
    key = models.CharField(max_length=64)
    ca = models.TextField(blank=True)
    joined = models.DateTimeField()
    last_contact = models.DateTimeField(null=True)
    problem = models.TextField(blank=True)  # what went wrong at the last check-in

    def __str__(self) -> str:
        return self.url

    @property
    def coordinator(self) -> Coordinator:
        """The site's own `--ca` is trusted beside the invitation's, for a proxy that opens TLS."""
        own = Path(settings.FEDERATION_CA).read_text() if settings.FEDERATION_CA else ""
        return Coordinator(url=self.url, key=self.key, ca=f"{self.ca}\n{own}".strip() or None)

    def link(self) -> Link:
        return Link(self.coordinator, settings.HOME.signing_key())


class Policy(models.Model):
    """What the site's admin allows every run. There is at most one row."""

    id = models.PositiveSmallIntegerField(primary_key=True, editable=False)  # always 1
    training_from = models.TimeField(null=True, blank=True)  # without both times, the site trains all day
    training_until = models.TimeField(null=True, blank=True)
    time_zone = models.CharField(max_length=64, default="UTC")
    threads = models.PositiveSmallIntegerField(null=True, blank=True)  # for all runs together
    shares_counts = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"Trains {self.hours}"

    @classmethod
    def current(cls) -> "Policy":
        return cls.objects.first() or cls()

    @property
    def hours(self) -> Hours:
        """In UTC, by the offset that holds now, so they follow summer time."""
        if self.training_from is None or self.training_until is None:
            return Hours()
        offset = timezone.localtime(timezone=ZoneInfo(self.time_zone)).utcoffset() or timedelta()
        start, end = (
            _minute(datetime.combine(timezone.now(), local) - offset)
            for local in (self.training_from, self.training_until)
        )
        return Hours(start=start, end=end)

    @property
    def resting(self) -> bool:
        return _minute(timezone.now()) not in self.hours


def _minute(moment: datetime) -> int:
    return moment.hour * 60 + moment.minute
