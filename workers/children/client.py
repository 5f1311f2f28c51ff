"""A site's Flower ClientApp, fed by its link to the coordinator."""

import time
from pathlib import Path
from uuid import UUID

from federation.invitations import Coordinator
from federation.keys import SigningKey
from federation.link import Link, LinkError
from federation.participant import Participant
from federation.plans import Plan
from inference.models.backbones import backbone
from workers.children.loop import Report, throttled

RETRY_SECONDS = 2


def take_part(report: Report, plan: Plan, coordinator: Coordinator, key: Path, manifest: Path, folder: Path) -> None:
    """Answer the run's messages until the worker ends this process."""
    progress = throttled(report)
    progress("Starting", 0, 0)
    backbone(plan.recipe.backbone)  # missing weights should pause the site, with the reason, before a round needs them
    participant = Participant(plan, key, manifest, folder, progress)
    link = Link(coordinator, SigningKey(key))
    run = UUID(plan.run)
    answered: tuple[UUID, bytes] | None = None  # a message comes again if its reply was lost
    while True:
        try:
            progress("Waiting for the coordinator", 0, 0)
            if delivery := link.next_message(run):
                message_id, message = delivery
                if not answered or answered[0] != message_id:
                    answered = message_id, participant.answer(message)
                link.reply(run, *answered)
        except LinkError:  # the check-in shows the admin why
            time.sleep(RETRY_SECONDS)
