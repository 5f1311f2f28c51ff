from django.db import models
from django.utils import timezone


class Kind(models.TextChoices):
    JOINING = "joining", "Joining"
    CHECK_IN = "check-in", "Check-in"
    MESSAGE = "message", "Message of a run"


class Departure(models.Model):
    """One thing that was sent, or an hour's check-ins that held the same kinds of thing."""

    kind = models.CharField(max_length=10, choices=Kind)
    what = models.CharField(max_length=200)
    recipient = models.CharField(max_length=500)  # the coordinator's address at the time
    run = models.UUIDField(null=True, db_index=True)
    message = models.UUIDField(null=True)  # the one that it answers
    count = models.PositiveIntegerField(default=1)
    size = models.PositiveBigIntegerField()  # bytes of content, without HTTP's headers
    created = models.DateTimeField(default=timezone.now, db_index=True)
    updated = models.DateTimeField(default=timezone.now)  # the last of those that it counts

    class Meta:
        ordering = ["-created", "-id"]

    def __str__(self) -> str:
        return f"{self.kind} to {self.recipient}"
