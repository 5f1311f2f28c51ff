from pathlib import Path

from django.conf import settings
from django.db import models
from django.db.models import Q

from federation.checkins import OPEN, Decision, RunStatus
from federation.own_results import OwnResults
from federation.plans import Plan
from webapp.choices import DECISIONS, RUN_STATUSES, task_choices
from webapp.datasets.models import Dataset
from webapp.jobs import Job

# What an admin may decide next. Withdrawing is final.
NEXT: dict[str, tuple[Decision, ...]] = {
    Decision.INVITED: (Decision.ENROLLED, Decision.DECLINED),
    Decision.DECLINED: (Decision.ENROLLED,),
    Decision.ENROLLED: (Decision.PAUSED, Decision.WITHDRAWN),
    Decision.PAUSED: (Decision.ENROLLED, Decision.WITHDRAWN),
    Decision.WITHDRAWN: (),
}


class Enrollment(Job):
    task_name = "take_part"
    needs_work = Q(status=Decision.ENROLLED, run_status=RunStatus.RUNNING)

    id = models.UUIDField(primary_key=True)  # the run's
    task = models.CharField(max_length=40, choices=task_choices)
    plan = models.JSONField()  # it changes only by an amendment
    plan_hash = models.CharField(max_length=64)
    amendment = models.JSONField(null=True)  # the plan with a longer roster, until it is in force
    approves_amendment = models.BooleanField(null=True)
    status = models.CharField(max_length=10, choices=DECISIONS, default=Decision.INVITED.value)
    dataset = models.ForeignKey(Dataset, models.SET_NULL, null=True, related_name="enrollments")
    run_status = models.CharField(max_length=10, choices=RUN_STATUSES)
    round = models.PositiveIntegerField(default=0)
    stage = models.CharField(max_length=60, blank=True)
    done = models.PositiveIntegerField(default=0)  # steps of the stage
    total = models.PositiveIntegerField(default=0)
    problem = models.TextField(blank=True)  # why the site paused itself; it stays at the site
    results = models.JSONField(null=True)  # a federation.own_results.OwnResults, once the run has ended
    created = models.DateTimeField(auto_now_add=True)
    updated = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-created"]

    def __str__(self) -> str:
        return str(self.id)

    @property
    def parsed_plan(self) -> Plan:
        return Plan.model_validate(self.plan)

    @property
    def amended_plan(self) -> Plan | None:
        return Plan.model_validate(self.amendment) if self.amendment and self.is_taking_part else None

    @property
    def amendment_hash(self) -> str:
        return amended.hash if (amended := self.amended_plan) else ""

    @property
    def is_taking_part(self) -> bool:
        return self.status in (Decision.ENROLLED, Decision.PAUSED) and self.run_status in OPEN

    @property
    def own_results(self) -> OwnResults | None:
        return OwnResults.model_validate(self.results) if self.results else None

    @property
    def needs_decision(self) -> bool:
        """Whether a plan, or a longer roster, is waiting for the admin."""
        if self.amendment and self.is_taking_part:
            return self.approves_amendment is None
        return self.status == Decision.INVITED and self.run_status in OPEN

    @property
    def folder(self) -> Path:
        return settings.HOME / "enrollments" / str(self.id)

    @property
    def choices(self) -> tuple[Decision, ...]:
        return NEXT[self.status] if self.run_status in OPEN else ()

    @property
    def is_training(self) -> bool:
        return self.status == Decision.ENROLLED and self.run_status == RunStatus.RUNNING
