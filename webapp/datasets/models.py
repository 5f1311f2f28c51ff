import uuid
from pathlib import Path

from django.conf import settings
from django.db import models
from django.db.models import Q

from federation.plans import MINIMUM_PATIENTS
from inference.prepared import VERSION
from webapp.choices import task_choices
from webapp.jobs import Job


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    READY = "ready"
    REFUSED = "refused"
    FAILED = "failed"


class Dataset(Job):
    task_name = "import_dataset"
    needs_work = Q(status__in=[Status.QUEUED, Status.RUNNING])

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=100)
    task = models.CharField(max_length=40, choices=task_choices)
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    reason = models.TextField(blank=True)
    done = models.PositiveIntegerField(default=0)  # rows of the label table
    total = models.PositiveIntegerField(default=0)
    preprocessing = models.PositiveIntegerField(null=True)  # the version that prepared its studies
    studies = models.PositiveIntegerField(default=0)
    patients = models.PositiveIntegerField(default=0)
    classes = models.JSONField(default=dict)  # studies by label
    skipped = models.JSONField(default=list)  # of inference.datasets.importing.Skipped
    created = models.DateTimeField(auto_now_add=True)
    updated = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-created"]

    def __str__(self) -> str:
        return self.name

    @property
    def folder(self) -> Path:
        return settings.HOME / "datasets" / str(self.id)

    @property
    def manifest(self) -> Path:
        return self.folder / "manifest.json"

    @property
    def can_train(self) -> bool:
        return self.status == Status.READY and self.patients >= MINIMUM_PATIENTS and not self.needs_retry

    @property
    def needs_retry(self) -> bool:
        """Whether its import failed, or prepared its studies as an earlier release did."""
        return self.status == Status.FAILED or (self.status == Status.READY and self.preprocessing != VERSION)
