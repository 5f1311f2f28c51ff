"""Storing and announcing what the ServerApp reports."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from django.db import transaction
from django.db.models import F, Sum
from django.utils import timezone

from federation.checkins import Decision, RunStatus
from federation.reports import Outcome, RoundKind, RoundReport, Turn
from inference.files import write_atomically
from inference.models.cards import read_card
from webapp.events.actions import publish
from webapp.events.models import Topic
from webapp.jobs import LeaseLost
from webapp.runs import amendments
from webapp.runs.actions import announce
from webapp.runs.models import Place, Round, Run
from webapp.runs.serializers import RoundSerializer

TIMELINE_SECONDS = 0.5  # between writes, since a sum's small steps take far less than a write


class Progress:
    """A `federation.reports.Observer`, for a run whose lease the caller holds."""

    def __init__(self, run: Run) -> None:
        self._run = run
        on_roster = run.participations.filter(place=Place.ROSTER).select_related("site")
        self._roster = {one.site.node: one for one in on_roster}
        self._take_up_timeline(run.round)  # a run that resumes at its test starts no round

    def round_started(self, number: int, kind: RoundKind) -> None:
        self._restart_if_amended()
        self._change(round=number, reason="")
        self._take_up_timeline(number)

    def waiting(self, reason: str) -> None:
        self._restart_if_amended()
        self._store_turns()
        trainers = self._run.participations.filter(key__in=self._run.parsed_plan.trainers.keys.values())
        left = sum(one.state not in (Decision.WITHDRAWN, "revoked") for one in trainers.select_related("site"))
        if left < self._run.parsed_plan.threshold:
            reason = (
                "Too many sites have withdrawn or been revoked for this run to go on. "
                "Add sites to it, or stop it and plan another."
            )
        if reason != self._run.reason:
            self._change(reason=reason)

    def turns_taken(self, turns: Sequence[Turn]) -> None:
        self._turns = turns
        if self._run.reason:
            self._change(reason="")
        if time.monotonic() - self._stored_at > TIMELINE_SECONDS:
            self._store_turns()

    @transaction.atomic
    def site_refused(self, node: int, reason: str) -> None:
        site = self._roster[node].site_id
        if self._run.participations.filter(site=site).exclude(refusal=reason).update(refusal=reason):
            publish(Topic.RUNS, self._run.id, "refusal", site=site, reason=reason)

    @transaction.atomic
    def round_finished(self, report: RoundReport) -> None:
        self._run.advance(reason="")
        self._store_turns()
        figures = {one.node: one for one in report.sites}
        sites = [
            {
                "id": participation.site_id,
                "name": participation.site.name,
                "asked": node in report.asked,
                "answered": node in report.answered,
                "missed": node in self._run.parsed_plan.trainers.keys and node not in report.answered,
                **{name: getattr(figures.get(node), name, None) for name in ("patients", "loss", "metric", "epsilon")},
            }
            for node, participation in self._roster.items()
        ]
        fields = {name: getattr(report, name) for name in ("kind", "loss", "metric", "metric_name", "seconds")}
        so_far = self._run.participations.aggregate(bytes=Sum(F("bytes_sent") + F("bytes_received")))["bytes"]
        fields["traffic"] = so_far - self._run.rounds.aggregate(bytes=Sum("traffic", default=0))["bytes"]
        stored, new = Round.objects.get_or_create({**fields, "sites": sites}, run=self._run, number=report.number)
        if new:
            answered = [self._roster[node].site_id for node in report.answered]
            self._run.participations.filter(site__in=answered).update(refusal="")
            publish(Topic.RUNS, self._run.id, "round", **RoundSerializer(stored).data)

    def trained(self, model: Path) -> None:
        write_atomically(self._run.model_file, model.read_bytes())
        card = read_card(self._run.model_file)
        self._store_turns()
        status = RunStatus.FINISHED if card.trial else RunStatus.DELIVERING
        made = {"model": card.version, "card": card.model_dump(mode="json"), "trained": timezone.now()}
        self._change(status=status, reason="", **made)

    def failed(self, reason: str) -> None:
        self._change(status=RunStatus.FAILED, reason=reason)

    def _restart_if_amended(self) -> None:
        """The ServerApp is made for one plan, and the checkpoint lets another go on from here."""
        if amendments.adopt_if_approved(self._run.id):
            raise LeaseLost

    def _take_up_timeline(self, number: int) -> None:
        """What was pending when the coordinator last stopped has been dropped."""
        stored = self._run.timelines.filter(round=number).values_list("turns", flat=True).first() or []
        cut = {"outcome": Outcome.DROPPED, "until": time.time()}
        self._earlier = [turn | cut if turn["outcome"] == Outcome.PENDING else turn for turn in stored]
        self._turns = ()
        self._stored: list[Turn] | None = None
        self._stored_at = 0.0

    def _store_turns(self) -> None:
        if self._run.round and self._stored != (turns := list(self._turns)):
            with transaction.atomic():
                self._run.advance()
                whole = {"turns": [*self._earlier, *map(asdict, turns)]}
                self._run.timelines.update_or_create(defaults=whole, round=self._run.round)
                publish(Topic.RUNS, self._run.id, "timeline", round=self._run.round)
            self._stored, self._stored_at = turns, time.monotonic()

    @transaction.atomic
    def _change(self, **changes: object) -> None:
        self._run.advance(**changes)
        announce(self._run)
