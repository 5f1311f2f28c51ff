from datetime import timedelta

import pytest
from django.utils import timezone

from webapp.datasets.models import Dataset
from webapp.jobs import LeaseLost


@pytest.fixture
def job():
    job = Dataset.objects.create(name="d", task="phantom")
    job.enqueue()
    return job


def test_a_job_is_claimed_once(job):
    assert Dataset.claim(job.pk)
    assert not Dataset.claim(job.pk)


def test_a_finished_job_is_not_claimed(job):
    Dataset.claim(job.pk).advance(status="ready")
    Dataset.objects.update(lease=None)
    assert not Dataset.claim(job.pk)


def test_work_lost_with_a_worker_is_queued_again_and_that_worker_can_store_nothing(
    job, django_capture_on_commit_callbacks
):
    lost = Dataset.claim(job.pk)
    with django_capture_on_commit_callbacks() as queued:
        Dataset.requeue_lost()
    assert not queued
    Dataset.objects.update(lease_ends=timezone.now() - timedelta(seconds=1))
    with django_capture_on_commit_callbacks() as queued:
        Dataset.requeue_lost()
    assert len(queued) == 1
    assert Dataset.claim(job.pk)
    with pytest.raises(LeaseLost):
        lost.advance(status="failed")
    assert Dataset.objects.get().status == "queued"
