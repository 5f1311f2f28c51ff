import uuid
from pathlib import Path

from django.conf import settings
from django.db import models
from django.db.models import Q

from inference.tasks import TASKS, Task
from webapp.accounts.models import User
from webapp.choices import task_choices
from webapp.jobs import Job


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    REFUSED = "refused"
    FAILED = "failed"


UNDER_WAY = (Status.QUEUED, Status.RUNNING)


class Study(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    uploader = models.ForeignKey(User, models.PROTECT)
    reference = models.CharField(max_length=200, blank=True, db_index=True)
    patient_id = models.CharField(max_length=200, blank=True, db_index=True)
    typed_patient_id = models.CharField(max_length=200, blank=True)  # as given with the upload
    patient_name = models.CharField(max_length=200, blank=True)
    age = models.FloatField(null=True, blank=True)
    sex = models.CharField(max_length=1, blank=True, choices=[("F", "Female"), ("M", "Male")])
    idempotency_key = models.CharField(max_length=255, blank=True)
    fingerprint = models.CharField(max_length=64)  # of the upload, to tell a repeat from a reused key
    latest = models.OneToOneField("Analysis", models.SET_NULL, null=True, related_name="+")
    created = models.DateTimeField(auto_now_add=True, db_index=True)
    updated = models.DateTimeField(auto_now=True, db_index=True)

    class Meta:
        ordering = ["-created"]
        constraints = [
            models.UniqueConstraint(
                fields=["uploader", "idempotency_key"], condition=~Q(idempotency_key=""), name="one_study_a_key"
            )
        ]

    def __str__(self) -> str:
        return str(self.id)

    @property
    def folder(self) -> Path:
        return settings.HOME / "studies" / str(self.id)


class Analysis(Job):
    task_name = "analyse_study"
    needs_work = Q(status__in=UNDER_WAY)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    study = models.ForeignKey(Study, models.CASCADE, related_name="analyses")
    task = models.CharField(max_length=40, choices=task_choices)
    chosen_series = models.CharField(max_length=300, blank=True)  # blank leaves the choice to the reader
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED, db_index=True)
    stage = models.CharField(max_length=60, blank=True)
    series = models.JSONField(default=list)  # of inference.scans.Series
    result = models.JSONField(null=True)  # an inference.results.Result
    prepared = models.CharField(max_length=100, blank=True)  # a file in the study's folder
    slices = models.PositiveIntegerField(default=0)
    created = models.DateTimeField(auto_now_add=True)
    updated = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-created"]

    def __str__(self) -> str:
        return str(self.id)

    @property
    def definition(self) -> Task:
        return TASKS[self.task]

    @property
    def prepared_file(self) -> Path:
        """The slices and masks that the model saw."""
        return self.study.folder / self.prepared

    @property
    def ranked_scores(self) -> list[tuple[str, float]]:
        return sorted((self.result or {}).get("scores", {}).items(), key=lambda score: -score[1])


class Label(models.Model):
    """What a clinician says that a study shows. A study has one for each task."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="labels")
    task = models.CharField(max_length=40, choices=task_choices)
    analysis = models.ForeignKey(Analysis, models.CASCADE, related_name="+")  # the one that the clinician saw
    labels = models.JSONField()  # as in inference.examples.Example
    agrees = models.BooleanField(null=True)  # None where the model gave no answer to agree with
    clinician = models.ForeignKey(User, models.PROTECT)
    updated = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "task"], name="one_label_a_task")]

    def __str__(self) -> str:
        return f"{self.study_id} {self.task}"
