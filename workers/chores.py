"""What the federation worker does on a clock."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from uuid import UUID

from django.conf import settings
from django.db import connection

from webapp.datasets.models import Dataset
from webapp.enrollments.models import Enrollment
from webapp.global_models.models import Measurement
from webapp.home import InstallationRole
from webapp.jobs import Job
from webapp.mailbox.seals import forget_old_nonces
from webapp.membership.actions import check_in
from webapp.membership.models import Membership
from webapp.notices.mail import mail_notices
from webapp.runs.models import Run
from webapp.studies.models import Analysis
from workers.app import app

JOBS: tuple[type[Job], ...] = (Analysis, Dataset, Enrollment, Measurement, Run)
CHECK_IN_SECONDS = 2
SWEEP_SECONDS = 3
MAIL_SECONDS = 30

logger = logging.getLogger(__name__)


def start() -> None:
    _repeat(_requeue_lost, SWEEP_SECONDS)
    if settings.EMAIL_HOST:
        _repeat(mail_notices, MAIL_SECONDS)
    if settings.ROLE == InstallationRole.SITE:
        _repeat(_check_in, CHECK_IN_SECONDS)
    else:
        _repeat(forget_old_nonces, 60)


def end_leases(queue: str) -> None:
    """For when a queue's workers are known to be gone."""
    for job in JOBS:
        if app.amqp.router.route({}, job.task_name)["queue"].name == queue:
            job.end_leases()
    connection.close()


def _requeue_lost() -> None:
    for job in JOBS:
        job.requeue_lost()


def _check_in() -> None:
    """Keeps one connection for as long as the coordinator stays the same."""
    if not (first := Membership.objects.first()):
        return
    refused: dict[UUID, str] = {}
    with closing(first.link()) as link:
        while (membership := Membership.objects.first()) and membership.coordinator == first.coordinator:
            check_in(membership, link, refused)
            time.sleep(CHECK_IN_SECONDS)


def _repeat(chore: Callable[[], None], seconds: float) -> None:
    def forever() -> None:
        while True:
            try:
                chore()
            except Exception:
                logger.exception("%s failed, and will be tried again", chore.__name__)
                connection.close()
            time.sleep(seconds)

    threading.Thread(target=forever, daemon=True).start()
