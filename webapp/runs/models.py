import uuid
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from django.conf import settings
from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from federation.checkins import OPEN, Decision, RunStatus
from federation.plans import Plan
from webapp.choices import DECISIONS, RUN_STATUSES, task_choices
from webapp.jobs import Job
from webapp.sites.models import Site, Status

DEADLINE_MINUTES = 12 * 60  # a large dataset's first features take hours
SILENCE = timedelta(seconds=10)  # a running run that no worker has tended for this long is dead


class Run(Job):
    task_name = "coordinate_run"
    needs_work = Q(status=RunStatus.RUNNING)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    task = models.CharField(max_length=40, choices=task_choices)
    plan = models.JSONField()
    plan_hash = models.CharField(max_length=64)
    amendment = models.JSONField(null=True)  # the plan with a longer roster, until the sites have approved it
    deadline = models.PositiveIntegerField(default=DEADLINE_MINUTES)  # minutes, for a site to answer one request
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

    @cached_property
    def amended_plan(self) -> Plan | None:
        return Plan.model_validate(self.amendment) if self.amendment and self.status in OPEN else None

    @property
    def dead(self) -> bool:
        """Whether it should be running and no worker has it. It resumes by itself as soon as one does."""
        last_sign = max(self.updated, self.heartbeat or self.updated)
        return self.status == RunStatus.RUNNING and last_sign < timezone.now() - SILENCE

    @property
    def folder(self) -> Path:
        return settings.HOME / "runs" / str(self.id)

    @property
    def model_file(self) -> Path:
        return settings.HOME / "models" / f"{self.id}.safetensors"

    def enrolled(self) -> "models.QuerySet[Participation]":
        return self.participations.filter(
            status=Decision.ENROLLED, place=Place.ROSTER, site__status=Status.JOINED, site__key=F("key")
        )

    def enrolled_trainers(self) -> int:
        trainers = self.parsed_plan.trainers.keys.values()
        return self.enrolled().filter(key__in=trainers).count()

    def present(self) -> "models.QuerySet[Participation]":
        """The sites that can be asked now."""
        return self.enrolled().filter(plan_hash=self.plan_hash, site__in=Site.objects.online(), site__resting=False)


class Place(models.TextChoices):
    ROSTER = "roster"
    PROPOSED = "proposed"  # on the amendment's roster alone
    DROPPED = "dropped"  # on that of an amendment that was taken back


class Participation(models.Model):
    """What the coordinator knows of one site on a run's roster."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="participations")
    site = models.ForeignKey(Site, models.PROTECT, related_name="participations")
    key = models.CharField(max_length=64)  # as on the roster; a site that is reinstalled has another
    status = models.CharField(max_length=10, choices=DECISIONS, default=Decision.INVITED.value)
    place = models.CharField(max_length=10, choices=Place, default=Place.ROSTER)
    plan_hash = models.CharField(max_length=64, blank=True)  # of the plan that the site goes by
    approves_amendment = models.BooleanField(null=True)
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
        if self.place == Place.DROPPED:
            return Decision.WITHDRAWN
        if self.status == Decision.ENROLLED and self.run.status in OPEN:
            return "offline" if not self.site.online else "resting" if self.site.resting else self.status
        return self.status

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
    traffic = models.PositiveBigIntegerField(default=0)  # bytes, to and from all sites
    sites = models.JSONField()  # for each on the roster: id, name, asked, answered, patients, loss, metric

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="one_round_a_number")]

    def __str__(self) -> str:
        return f"Round {self.number} of {self.run_id}"


class Timeline(models.Model):
    """Each request of a round, from the round's start and through any restarts."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="timelines")
    round = models.PositiveIntegerField()
    turns = models.JSONField(default=list)  # of federation.reports.Turn

    class Meta:
        ordering = ["-round"]
        constraints = [models.UniqueConstraint(fields=["run", "round"], name="one_timeline_a_round")]

    def __str__(self) -> str:
        return f"Timeline of round {self.round} of {self.run_id}"
