from pathlib import Path

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from inference.evaluation.figures import Evaluation
from webapp.choices import task_choices
from webapp.jobs import Job


class Status(models.TextChoices):
    CHECKING = "checking"
    ACCEPTED = "accepted"  # the newest of these is served, unless another is pinned
    HELD_BACK = "held_back"
    ROLLED_BACK = "rolled_back"
    TRIAL = "trial"


class GlobalModel(models.Model):
    """A model that came from a run or was imported. Starters have no row, as they change with the release."""

    version = models.CharField(max_length=64, primary_key=True)
    run = models.UUIDField(null=True, db_index=True)  # None if it was imported
    task = models.CharField(max_length=40, choices=task_choices)
    card = models.JSONField()  # an inference.models.cards.Card
    preprocessing = models.PositiveIntegerField()  # the version that the card needs
    status = models.CharField(max_length=12, choices=Status, default=Status.CHECKING)
    reason = models.TextField(blank=True)  # for the status
    dismissed = models.BooleanField(default=False)  # an admin has seen that it is held back, and leaves it so
    received = models.DateTimeField(default=timezone.now)
    updated = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-received"]

    def __str__(self) -> str:
        return self.version

    @property
    def file(self) -> Path:
        return settings.HOME / "models" / f"{self.version}.safetensors"


class Pin(models.Model):
    """The model that a task is served by, whatever else arrives."""

    task = models.CharField(max_length=40, choices=task_choices, primary_key=True)
    version = models.CharField(max_length=64)

    def __str__(self) -> str:
        return self.version


class Measurement(Job):
    """How a model, which may be a starter, did on this site's held-out patients."""

    task_name = "measure_model"
    needs_work = Q(pending=True)

    version = models.CharField(max_length=64, primary_key=True)
    pending = models.BooleanField(default=False)
    problem = models.TextField(blank=True)  # why the last try gave no figures
    cohort = models.CharField(max_length=64, blank=True)  # as in inference.vetting.Measured
    figures = models.JSONField(null=True)  # an inference.evaluation.figures.Evaluation
    updated = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return self.version

    @property
    def evaluation(self) -> Evaluation | None:
        return Evaluation.model_validate(self.figures) if self.figures else None
