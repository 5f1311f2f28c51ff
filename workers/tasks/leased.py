"""What the tasks share."""

import contextlib
import os
from collections.abc import Callable
from typing import TypeVar

import psutil

from webapp.jobs import Job, LeaseLost
from workers.app import app

J = TypeVar("J", bound=Job)

MEMORY_CAP = min(8 * 2**30, psutil.virtual_memory().total // 2)  # of a process that reads studies

# Training and importing yield to a clinician's study, and their threads sleep where they would spin.
BACKGROUND = {"WARDROUND_NICE": os.environ.get("WARDROUND_TRAINING_NICE", "10"), "OMP_WAIT_POLICY": "PASSIVE"}
if _threads := os.environ.get("WARDROUND_TRAINING_THREADS"):
    BACKGROUND["OMP_NUM_THREADS"] = _threads


def confined(threads: int | None) -> dict[str, str]:
    """`BACKGROUND`, on so many cores. All such children get the same ones, so together they can use no more."""
    if threads is None:
        return BACKGROUND
    cores = sorted(os.sched_getaffinity(0))[-threads:]
    return BACKGROUND | {"WARDROUND_CORES": ",".join(map(str, cores)), "OMP_NUM_THREADS": str(len(cores))}


def task_for(model: type[J]) -> Callable[[Callable[[J], None]], None]:
    """Register the Celery task that does a job. It runs only while it holds the row's lease."""

    def register(work: Callable[[J], None]) -> None:
        @app.task(name=model.task_name)
        def task(pk: str) -> None:
            if job := model.claim(pk):
                with contextlib.suppress(LeaseLost):
                    work(job)

    return register
