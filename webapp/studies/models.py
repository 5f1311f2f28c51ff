import uuid
from pathlib import Path

from django.conf import settings
from django.db import models
from django.db.models import Q

from inference.prepared import Prepared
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


class Verdict(models.TextChoices):
    FINDING = "finding"
    INCONCLUSIVE = "inconclusive"
    NORMAL = "normal", "No finding"
    ESTIMATE = "estimate"


class Review(models.TextChoices):
    OPEN = "open", "Not reviewed"
    AGREED = "agreed"
    CORRECTED = "corrected"
    LABELED = "labeled"  # where the model gave no answer to agree with


UNDER_WAY = (Status.QUEUED, Status.RUNNING)


class Study(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    uploader = models.ForeignKey(User, models.PROTECT)
    reference = models.CharField(max_length=200, blank=True, db_index=True)
    source = models.CharField(max_length=255, blank=True)  # the name of the file or folder that was sent
    patient_id = models.CharField(max_length=200, blank=True, db_index=True)
    typed_patient_id = models.CharField(max_length=200, blank=True)  # as given with the upload
    patient_name = models.CharField(max_length=200, blank=True)
    age = models.FloatField(null=True, blank=True)
    sex = models.CharField(max_length=1, blank=True, choices=[("F", "Female"), ("M", "Male")])
    idempotency_key = models.CharField(max_length=255, blank=True)
    content = models.CharField(max_length=64, db_index=True)  # a hash of the files
    fingerprint = models.CharField(max_length=64)  # a hash of the files, the task and all that was typed
    latest = models.OneToOneField("Analysis", models.SET_NULL, null=True, related_name="+")
    created = models.DateTimeField(auto_now_add=True, db_index=True)
    updated = models.DateTimeField(auto_now=True, db_index=True)

    # Kept in step by `listing.restate`, so that the worklist can filter and sort without a join.
    task = models.CharField(max_length=40, choices=task_choices)
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    verdict = models.CharField(max_length=12, choices=Verdict, blank=True)
    review = models.CharField(max_length=10, choices=Review, default=Review.OPEN)
    urgency = models.FloatField(default=0)
    words = models.TextField(blank=True)  # what a search looks through

    class Meta:
        ordering = ["-created"]
        indexes = [
            models.Index(fields=["-urgency", "-created"]),
            models.Index(fields=["task", "-urgency", "-created"]),
            models.Index(fields=["task", "-created"]),
            models.Index(fields=["task", "status", "verdict", "review", "urgency", "created"]),
        ]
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

    @property
    def title(self) -> str:
        return self.patient_name or self.patient_id or self.reference or self.source or "Unnamed study"

    @property
    def age_in_words(self) -> str:
        if self.age is None:
            return ""
        return f"{int(self.age)} years" if self.age >= 2 else f"{int(self.age * 12)} months"

    @property
    def facts(self) -> list[str]:
        """What else tells it from other studies."""
        facts = (self.patient_id, self.age_in_words, self.sex, self.reference)
        return [fact for fact in facts if fact and fact != self.title]

    @property
    def label(self) -> "Label | None":
        """The one for the latest analysis's task."""
        return next((label for label in self.labels.all() if label.task == self.task), None)


class Analysis(Job):
    task_name = "analyse_study"
    needs_work = Q(status__in=UNDER_WAY)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    study = models.ForeignKey(Study, models.CASCADE, related_name="analyses")
    task = models.CharField(max_length=40, choices=task_choices)
    chosen_series = models.CharField(max_length=300, blank=True)  # blank leaves the choice to the reader
    served = models.CharField(max_length=64, blank=True)  # the model that the site served when the analysis began
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED, db_index=True)
    stage = models.CharField(max_length=60, blank=True)
    model = models.CharField(
        max_length=64, blank=True
    )  # the one that scored it; this and the next two are the result's
    verdict = models.CharField(max_length=12, choices=Verdict, blank=True)
    score = models.FloatField(null=True)  # the highest finding's, or an estimate's gap in years
    warned = models.BooleanField(default=False)  # of more than what the model's card says of every result
    series = models.JSONField(default=list)  # of inference.scans.Series
    result = models.JSONField(null=True)  # an inference.results.Result
    prepared = models.CharField(max_length=100, blank=True)  # a file in the study's folder
    heat = models.CharField(max_length=100, blank=True)  # another
    slices = models.PositiveIntegerField(default=0)
    oriented = models.BooleanField(default=False)  # as in inference.results.Outcome
    created = models.DateTimeField(auto_now_add=True)
    updated = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-created"]
        indexes = [models.Index(fields=["task", "created", "status", "verdict", "model", "score"])]  # the monitor's

    def __str__(self) -> str:
        return str(self.id)

    @property
    def definition(self) -> Task:
        return TASKS[self.task]

    @property
    def under_way(self) -> bool:
        return self.status in UNDER_WAY

    @property
    def prepared_file(self) -> Path:
        """The slices and masks, or the measures, that the model saw."""
        return self.study.folder / self.prepared

    @property
    def measures(self) -> dict[str, float]:
        return Prepared.load(self.prepared_file).measures if self.prepared and not self.slices else {}

    @property
    def in_brief(self) -> str:
        return self.result["reason"] or self.result["summary"] if self.result else self.stage

    @property
    def key_slice(self) -> int:
        """The one to show first."""
        worst = (self.result or {}).get("worst_slice")
        return self.slices // 2 if worst is None else worst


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

    @property
    def names(self) -> list[str]:
        """The labels, with a word for none."""
        return self.labels or [TASKS[self.task].normal or "healthy control"]
