"""Storing and announcing what the ServerApp reports."""

from collections.abc import Sequence
from pathlib import Path

from django.db import transaction
from django.utils import timezone

from federation.checkins import Decision, RunStatus
from federation.reports import RoundKind, RoundReport, Turn
from inference.files import write_atomically
from inference.models.cards import read_card
from webapp.events.actions import publish
from webapp.events.models import Topic
from webapp.runs.actions import announce
from webapp.runs.models import Round, Run
from webapp.runs.serializers import RoundSerializer


class Progress:
    """A `federation.reports.Observer`, for a run whose lease the caller holds."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._roster = {one.site.node: one for one in run.participations.select_related("site")}

    def round_started(self, number: int, kind: RoundKind) -> None:
        self._change(round=number, reason="")

    def waiting(self, reason: str) -> None:
        states = [one.state for one in self._run.participations.select_related("site")]
        if sum(state not in (Decision.WITHDRAWN, "revoked") for state in states) < self._run.parsed_plan.threshold:
            reason = "Too many sites have withdrawn or been revoked for this run to go on. Stop it, and plan another."
        if reason != self._run.reason:
            self._change(reason=reason)

    def turns_taken(self, turns: Sequence[Turn]) -> None:
        pass

    @transaction.atomic
    def site_refused(self, node: int, reason: str) -> None:
        site = self._roster[node].site_id
        if self._run.participations.filter(site=site).exclude(refusal=reason).update(refusal=reason):
            publish(Topic.RUNS, self._run.id, "refusal", site=site, reason=reason)

    @transaction.atomic
    def round_finished(self, report: RoundReport) -> None:
        self._run.advance(reason="")
        figures = {one.node: one for one in report.sites}
        sites = [
            {
                "id": participation.site_id,
                "name": participation.site.name,
                "asked": node in report.asked,
                "answered": node in report.answered,
                **{name: getattr(figures.get(node), name, None) for name in ("patients", "loss", "metric")},
            }
            for node, participation in self._roster.items()
        ]
        fields = {name: getattr(report, name) for name in ("kind", "loss", "metric", "metric_name", "seconds")}
        stored, new = Round.objects.get_or_create({**fields, "sites": sites}, run=self._run, number=report.number)
        if new:
            answered = [self._roster[node].site_id for node in report.answered]
            self._run.participations.filter(site__in=answered).update(refusal="")
            publish(Topic.RUNS, self._run.id, "round", **RoundSerializer(stored).data)

    def trained(self, model: Path) -> None:
        write_atomically(self._run.model_file, model.read_bytes())
        version = read_card(self._run.model_file).version
        self._change(status=RunStatus.DELIVERING, reason="", model=version, trained=timezone.now())

    def failed(self, reason: str) -> None:
        self._change(status=RunStatus.FAILED, reason=reason)

    @transaction.atomic
    def _change(self, **changes: object) -> None:
        self._run.advance(**changes)
        announce(self._run)
