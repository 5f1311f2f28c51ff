import uuid
from pathlib import Path

from django.conf import settings
from django.db import models
from django.db.models import Q

from federation.checkins import OPEN
from federation.plans import MINIMUM_PATIENTS
from inference.datasets.batches import Batch
from inference.datasets.listing import Cause
from inference.prepared import VERSION
from inference.tasks import TASKS
from webapp.choices import task_choices
from webapp.jobs import Job


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    PREVIEWED = "previewed"  # and waiting to be confirmed or discarded
    READY = "ready"
    ADDED = "added"  # to the dataset that it extends
    REFUSED = "refused"
    FAILED = "failed"


UNDER_WAY = (Status.QUEUED, Status.RUNNING)
PRIVACY_BUDGET = 10.0  # ε: one run at 8, or three at 3


class Dataset(Job):
    """A dataset, or an addition to one. A dataset's figures include its additions."""

    task_name = "import_dataset"
    needs_work = Q(status__in=UNDER_WAY)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=100)
    task = models.CharField(max_length=40, choices=task_choices)
    extends = models.ForeignKey("self", models.CASCADE, null=True, related_name="additions")
    from_studies = models.BooleanField(default=False)  # that clinicians have labeled, in place of an upload
    labeled = models.ManyToManyField("studies.Study", related_name="datasets")
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    reason = models.TextField(blank=True)
    previewed = models.BooleanField(default=False)
    confirmed = models.BooleanField(default=False)
    distinct_patients = models.BooleanField(default=False)  # the admin's word on the studies that have no patient id
    done = models.PositiveIntegerField(default=0)  # studies, of the step that is under way
    total = models.PositiveIntegerField(default=0)
    preprocessing = models.PositiveIntegerField(null=True)  # the version that prepared its studies

    studies = models.PositiveIntegerField(default=0)
    patients = models.PositiveIntegerField(default=0)
    classes = models.JSONField(default=dict)  # studies by label
    splits = models.JSONField(default=dict)  # patients by split
    measures = models.JSONField(default=list)  # the names of those that nine in ten of the patients have
    patients_in_all = models.PositiveIntegerField(default=0)  # with those of the dataset that it extends
    unidentified = models.PositiveIntegerField(default=0)  # studies
    near_duplicates = models.PositiveIntegerField(default=0)
    skipped = models.JSONField(default=dict)  # how many skips it has, by cause
    notes = models.JSONField(default=list)
    privacy_budget = models.FloatField(default=PRIVACY_BUDGET)  # the most ε that any of its patients may have spent
    private_only = models.BooleanField(default=False)  # whether runs without differential privacy are refused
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
    def batch(self) -> Batch:
        return Batch(self.folder)

    @property
    def manifest(self) -> Path:
        return self.folder / "manifest.json"

    @property
    def whole(self) -> "Dataset":
        return self.extends or self

    @property
    def in_use(self) -> bool:
        return self.whole.enrollments.filter(run_status__in=OPEN).exists()

    @property
    def enough_patients(self) -> bool:
        return max(self.patients, self.patients_in_all) >= MINIMUM_PATIENTS

    @property
    def can_train(self) -> bool:
        return self.status == Status.READY and self.patients >= MINIMUM_PATIENTS and not self.needs_retry

    @property
    def needs_retry(self) -> bool:
        """Whether its import failed, or prepared its studies as an earlier release did."""
        if self.status != Status.READY:
            return self.status == Status.FAILED
        return (
            any(one.preprocessing not in (None, VERSION) for one in self.additions.all())
            or self.preprocessing != VERSION
        )

    def imported_batches(self) -> models.QuerySet["Dataset"]:
        """Itself and its additions, as far as they have been imported, oldest first."""
        return _imported().filter(Q(pk=self.pk) | Q(extends=self))

    def of_same_kind(self) -> models.QuerySet["Dataset"]:
        """The others that could hold the same images."""
        tasks = [task.name for task in TASKS.values() if task.kind is TASKS[self.task].kind]
        return _imported().filter(task__in=tasks).exclude(pk=self.pk)


def _imported() -> models.QuerySet[Dataset]:
    return Dataset.objects.exclude(preprocessing=None).order_by("created")


class Spending(models.Model):
    """What enrolling in a run has cost patients' privacy. It outlives their datasets, and is never changed."""

    run = models.UUIDField(primary_key=True)
    epsilon = models.FloatField(null=True)  # None for a run without differential privacy
    delta = models.FloatField(default=0)
    patients = models.JSONField()  # their pseudonyms

    def __str__(self) -> str:
        return str(self.run)


class Skip(models.Model):
    """A row or a file that was left out."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="skips")
    line = models.PositiveIntegerField(help_text="In its table, or 0.")
    file = models.TextField()
    cause = models.CharField(max_length=20, choices=[(cause.value, cause.value) for cause in Cause])
    reason = models.TextField()

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.reason
