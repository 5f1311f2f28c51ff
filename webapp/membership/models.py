from django.conf import settings
from django.db import models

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
        return Coordinator(url=self.url, key=self.key, ca=self.ca or None)

    def link(self) -> Link:
        return Link(self.coordinator, settings.HOME.signing_key())
