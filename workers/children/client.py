"""A site's Flower ClientApp, fed by its link to the coordinator."""

import time
from functools import partial
from pathlib import Path

import django

from federation.courier import Courier
from federation.invitations import Coordinator
from federation.keys import SigningKey
from federation.link import Link, LinkError
from federation.participant import Participant
from federation.plans import Plan
from inference.models.networks import network_for
from workers.children.loop import Report

RETRY_SECONDS = 2


def take_part(report: Report, plan: Plan, coordinator: Coordinator, key: Path, manifest: Path, folder: Path) -> None:
    """Answer the run's messages until the worker ends this process."""
    progress = _throttled(report)
    progress("Starting", 0, 0)
    network_for(plan.recipe).warm()  # missing weights should pause the site, with the reason, before a round needs them
    participant = Participant(plan, key, manifest, folder, progress)
    django.setup()
    from webapp.egress.actions import record_message

    link = Link(coordinator, SigningKey(key))
    courier = Courier(link, plan, participant.answer, partial(record_message, coordinator.url))
    while True:
        try:
            progress("Waiting for the coordinator", 0, 0)
            courier.carry()
        except LinkError:  # the check-in shows the admin why
            time.sleep(RETRY_SECONDS)


def _throttled(report: Report) -> Report:
    """Training reports once a study. This passes on each new stage, and otherwise one report a second."""
    last_time, last_stage = 0.0, ""

    def sometimes(stage: str, done: int, total: int) -> None:
        nonlocal last_time, last_stage
        if stage != last_stage or (total and time.monotonic() - last_time > 1):
            last_time, last_stage = time.monotonic(), stage
            report(stage, done, total)

    return sometimes
