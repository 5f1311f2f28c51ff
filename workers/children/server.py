"""A run's Flower ServerApp, over the mailbox that the web process serves."""

from uuid import UUID

import django

from federation.coordinator import coordinate
from federation.roll_call import Patience
from workers.children.loop import Report


def coordinate_run(report: Report, run_id: UUID, lease: UUID) -> None:
    django.setup()
    import workers.app  # noqa: F401 - adopting an amendment queues a task, which needs this installation's broker
    from webapp.jobs import LeaseLost
    from webapp.mailbox.messages import RunMailbox
    from webapp.runs.models import Run
    from webapp.runs.progress import Progress

    run = Run.objects.get(pk=run_id)
    run.lease = lease
    progress = Progress(run)
    patience = Patience(reply=run.deadline * 60)
    try:
        progress.trained(coordinate(run.parsed_plan, RunMailbox(run), progress, run.folder, patience))
    except LeaseLost:  # the run was stopped
        return
