from datetime import timedelta
from typing import Self

from django.db import models
from django.utils import timezone

from federation.hours import Hours

QUIET = timedelta(seconds=30)  # a site that has not checked in for this long is offline


class Status(models.TextChoices):
    INVITED = "invited"
    JOINED = "joined"
    REVOKED = "revoked"


class SiteQuerySet(models.QuerySet["Site"]):
    def joined(self) -> Self:
        return self.filter(status=Status.JOINED)

    def online(self) -> Self:
        return self.joined().filter(last_seen__gt=timezone.now() - QUIET)


class Site(models.Model):
    name = models.CharField(max_length=100, unique=True)
    status = models.CharField(max_length=10, choices=Status, default=Status.INVITED)
    key = models.CharField(max_length=64, blank=True)  # its public signing key, once it has joined
    invitation_hash = models.CharField(max_length=64, blank=True)
    invitation_expires = models.DateTimeField(null=True)
    last_seen = models.DateTimeField(null=True)
    served_runs = models.JSONField(default=list)  # the runs whose models it serves
    training_hours = models.JSONField(default=dict)
    resting = models.BooleanField(default=False)  # outside its training hours
    headcounts = models.JSONField(null=True)  # a federation.checkins.Headcount by task, if the site shares them
    created = models.DateTimeField(auto_now_add=True)
    updated = models.DateTimeField(auto_now=True)

    objects = SiteQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["key"], condition=~models.Q(key=""), name="one_site_a_key")]

    def __str__(self) -> str:
        return self.name

    @property
    def node(self) -> int:
        """Its Flower node id. Flower keeps 1 for the server."""
        return self.pk + 1

    @property
    def online(self) -> bool:
        return self.status == Status.JOINED and self.last_seen is not None and self.last_seen > timezone.now() - QUIET

    @property
    def hours(self) -> Hours:
        return Hours.model_validate(self.training_hours)
