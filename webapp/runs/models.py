import uuid
from functools import cached_property
from pathlib import Path

from django.conf import settings
from django.db import models
from django.db.models import F, Q

from federation.checkins import Decision, RunStatus
from federation.plans import Plan
from webapp.choices import DECISIONS, RUN_STATUSES, task_choices
from webapp.jobs import Job
from webapp.sites.models import Site, Status


class Run(Job):
    task_name = "coordinate_run"
    needs_work = Q(status=RunStatus.RUNNING)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    task = models.CharField(max_length=40, choices=task_choices)
    plan = models.JSONField()
    plan_hash = models.CharField(max_length=64)
    status = models.CharField(max_length=10, choices=RUN_STATUSES, default=RunStatus.PLANNED.value)
    reason = models.TextField(blank=True)  # why it is waiting, or why it failed
    round = models.PositiveIntegerField(default=0)  # the one under way, or the last
    model = models.CharField(max_length=64, blank=True)  # the version that it made
    trained = models.DateTimeField(null=True)
    created = models.DateTimeField(auto_now_add=True)
    updated = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-created"]

    def __str__(self) -> str:
        return str(self.id)

    @cached_property
    def parsed_plan(self) -> Plan:
        return Plan.model_validate(self.plan)

    @property
    def folder(self) -> Path:
        return settings.HOME / "runs" / str(self.id)

    @property
    def model_file(self) -> Path:
        return settings.HOME / "models" / f"{self.id}.safetensors"

    def enrolled(self) -> "models.QuerySet[Participation]":
        return self.participations.filter(status=Decision.ENROLLED, site__status=Status.JOINED, site__key=F("key"))


class Participation(models.Model):
    """What the coordinator knows of one site on a run's roster."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="participations")
    site = models.ForeignKey(Site, models.PROTECT, related_name="participations")
    key = models.CharField(max_length=64)  # as on the roster; a site that is reinstalled has another
    status = models.CharField(max_length=10, choices=DECISIONS, default=Decision.INVITED.value)
    stage = models.CharField(max_length=60, blank=True)
    refusal = models.CharField(max_length=300, blank=True)
    message = models.UUIDField(null=True)  # the Flower message that it has yet to answer
    bytes_sent = models.PositiveBigIntegerField(default=0)  # by the site
    bytes_received = models.PositiveBigIntegerField(default=0)

    class Meta:
        ordering = ["site__name"]
        constraints = [models.UniqueConstraint(fields=["run", "site"], name="once_on_a_roster")]

    def __str__(self) -> str:
        return f"{self.site_id} in {self.run_id}"

    @property
    def state(self) -> str:
        if self.site.status == Status.REVOKED or self.site.key != self.key:
            return "revoked"
        needed = self.status == Decision.ENROLLED and self.run.status in (RunStatus.PLANNED, RunStatus.RUNNING)
        return "offline" if needed and not self.site.online else self.status

    @property
    def serves_model(self) -> bool:
        return str(self.run_id) in self.site.served_runs


class Round(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="rounds")
    number = models.PositiveIntegerField()
    kind = models.CharField(max_length=20)
    loss = models.FloatField(null=True)
    metric = models.FloatField(null=True)
    metric_name = models.CharField(max_length=40)
    seconds = models.FloatField()
    sites = models.JSONField()  # for each on the roster: id, name, asked, answered, patients, loss, metric

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="one_round_a_number")]

    def __str__(self) -> str:
        return f"Round {self.number} of {self.run_id}"
