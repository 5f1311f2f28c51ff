import uuid
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Self

from django.conf import settings
from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from federation.checkins import OPEN, Decision, RunStatus
from federation.plans import Panel, Plan
from inference.models.cards import Card
from webapp.choices import DECISIONS, RUN_STATUSES, task_choices
from webapp.jobs import Job
from webapp.sites.models import Site, Status

DEADLINE_MINUTES = 12 * 60  # a large dataset's first features take hours
SILENCE = timedelta(seconds=10)  # a running run that no worker has tended for this long is dead


class RunQuerySet(models.QuerySet["Run"]):
    def with_models(self) -> Self:
        """Those whose models sites may serve, newest first."""
        return self.exclude(trained=None).filter(plan__trial=False).order_by("-trained")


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
    card = models.JSONField(null=True)  # that model's
    trained = models.DateTimeField(null=True)
    created = models.DateTimeField(auto_now_add=True)
    updated = models.DateTimeField(auto_now=True)

    objects = RunQuerySet.as_manager()

    class Meta:
        ordering = ["-created"]

    def __str__(self) -> str:
        return str(self.id)

    @cached_property
    def parsed_plan(self) -> Plan:
        return Plan.model_validate(self.plan)

    @cached_property
    def parsed_card(self) -> Card | None:
        return Card.model_validate(self.card) if self.card else None

    @cached_property
    def amended_plan(self) -> Plan | None:
        return Plan.model_validate(self.amendment) if self.amendment and self.is_open else None

    @property
    def short(self) -> str:
        return str(self.id)[:8]

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def privacy_spent(self) -> float | None:
        """The largest ε that a site has reported, as of the last finished round. None unless the plan is private."""
        if not self.parsed_plan.privacy:
            return None
        latest = self.rounds.order_by("number").last()
        return max((site["epsilon"] or 0 for site in latest.sites), default=0) if latest else 0

    @property
    def last_sign(self) -> datetime:
        return max(self.updated, self.heartbeat or self.updated)

    @property
    def dead(self) -> bool:
        """Whether it should be running and no worker has it. It resumes by itself as soon as one does."""
        return self.status == RunStatus.RUNNING and self.last_sign < timezone.now() - SILENCE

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

    def shortfall(self) -> str:
        """Why too few sites are enrolled, if they are. The test at the end counts the sites that only evaluate, too."""
        plan, enrolled = self.parsed_plan, set(self.enrolled().values_list("key", flat=True))
        for purpose, panel in (("A round", plan.trainers), ("The test", Panel(keys=plan.keys))):
            if (count := len(enrolled.intersection(panel.keys.values()))) < panel.threshold:
                return f"{purpose} needs {panel.threshold} enrolled and has {count}."
        return ""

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
        if self.status == Decision.ENROLLED and self.run.is_open:
            return "offline" if not self.site.online else "resting" if self.site.resting else self.status
        return self.status

    @property
    def evaluates_only(self) -> bool:
        roster = (self.run.amended_plan or self.run.parsed_plan).roster
        return any(member.evaluates_only for member in roster if member.key == self.key)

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
    sites = models.JSONField()  # for each on the roster: id, name, asked, answered, missed, patients, loss, metric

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
