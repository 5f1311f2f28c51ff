"""Rows that a worker has to act on. A lease in the database, not the broker, says who is working on one."""

import uuid
from datetime import datetime, timedelta
from typing import Any, ClassVar, Self

from celery import current_app
from django.db import models, transaction
from django.db.models import Q
from django.utils import timezone

LEASE = timedelta(seconds=30)


class LeaseLost(Exception):
    """The job no longer needs doing, or another worker has taken it over."""


class Job(models.Model):
    task_name: ClassVar[str]  # the Celery task that does it, given the row's id
    needs_work: ClassVar[Q]

    lease = models.UUIDField(null=True, editable=False)
    lease_ends = models.DateTimeField(default=timezone.now, editable=False)  # or, while queued, when to queue again

    class Meta:
        abstract = True

    @classmethod
    def claim(cls, pk: Any) -> Self | None:
        lease = uuid.uuid4()
        free = cls._due().filter(Q(lease=None) | Q(lease_ends__lt=timezone.now()), pk=pk)
        free.update(lease=lease, lease_ends=timezone.now() + LEASE)
        return cls._default_manager.filter(pk=pk, lease=lease).first()

    @classmethod
    def requeue_lost(cls) -> None:
        """Queue again what was lost with a worker or a broker. A job that was only waiting still runs once."""
        with transaction.atomic():
            lost = cls._due().filter(lease_ends__lt=timezone.now()).order_by("lease_ends")
            for job in lost.select_for_update()[:10]:
                job.enqueue()

    @classmethod
    def end_leases(cls) -> None:
        """For when every worker is known to be gone, so that their work need not wait to be missed."""
        cls._due().update(lease_ends=timezone.now())

    @classmethod
    def _due(cls) -> models.QuerySet[Self]:
        return cls._default_manager.filter(cls.needs_work)

    @property
    def heartbeat(self) -> datetime | None:
        """When the worker that holds it last renewed the lease."""
        return self.lease_ends - LEASE if self.lease else None

    def enqueue(self) -> None:
        type(self)._default_manager.filter(pk=self.pk).update(lease=None, lease_ends=timezone.now() + LEASE)
        transaction.on_commit(lambda: current_app.send_task(self.task_name, [str(self.pk)]), robust=True)

    def advance(self, **changes: Any) -> None:
        """Renew the lease and store the changes, unless the lease is lost."""
        if changes:
            changes["updated"] = timezone.now()
        held = self._due().filter(pk=self.pk, lease=self.lease)
        if not held.update(lease_ends=timezone.now() + LEASE, **changes):
            raise LeaseLost
        for name, value in changes.items():
            setattr(self, name, value)
