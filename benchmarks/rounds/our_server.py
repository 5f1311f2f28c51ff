"""The coordinator's child process, with the product's mailbox, grid and record of progress."""
# ruff: noqa: E402 - models can be imported only once Django is set up

import json
import os
import sys
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

import django
import numpy as np
import psutil

django.setup()

from django.db import transaction
from django.db.models import F, Sum
from django.utils import timezone

from benchmarks.rounds.job import Job
from federation.buffers import digest
from federation.checkins import RunStatus
from federation.coordinator import coordinate
from federation.grid import MailboxGrid
from federation.plans import Plan
from federation.questions import Question, Topic
from federation.reports import RoundKind, RoundReport
from federation.roll_call import Patience, RollCall
from federation.secure_sum.coordinator import secure_sum
from webapp.jobs import LEASE, LeaseLost
from webapp.mailbox.messages import RunMailbox
from webapp.runs.models import Participation, Run
from webapp.runs.progress import Progress
from webapp.sites.models import Site, Status


def sums(job: Job, run: Run, web: psutil.Process) -> None:
    """FedAvg and nothing else, as the peers do it: no validation, and no checkpoint."""
    plan, progress, weights, seconds, work = run.parsed_plan, Progress(run), job.start(), [], []
    sites = RollCall(MailboxGrid(RunMailbox(run)), plan, progress, Patience())
    for number in range(1, job.rounds + 1):
        started, worked = time.monotonic(), _processor_seconds()
        progress.round_started(number, RoundKind.FINE_TUNE)
        sites.begin_round()
        question = Question(plan=plan.hash, topic=Topic.UPDATE, round=number, weights=digest(weights))
        total = secure_sum(sites, plan.keys, question, weights)
        weights = np.add(total.mean, weights, out=total.mean)
        seconds.append(time.monotonic() - started)
        work.append(_processor_seconds() - worked)
    traffic = run.participations.aggregate(bytes=Sum(F("bytes_sent") + F("bytes_received")))["bytes"]
    job.finish(seconds, weights, bytes=traffic / job.rounds, processor_seconds=float(np.median(work)))


def whole_run(job: Job, run: Run, web: psutil.Process) -> None:
    """The real ServerApp, with its validation and checkpoints. Memory is resident bytes, the web's and its own."""
    processes, peaks = (psutil.Process(), web), []
    idle = sum(process.memory_info().rss for process in processes)

    class Watched(Progress):
        def round_finished(self, report: RoundReport) -> None:
            super().round_finished(report)
            peaks.append(sum(map(_take_peak, processes)))

    for process in processes:
        _take_peak(process)
    progress = Watched(run)
    progress.trained(coordinate(run.parsed_plan, RunMailbox(run), progress, run.folder))
    ending = sum(map(_take_peak, processes))
    (job.folder / "memory.json").write_text(json.dumps({"idle": idle, "rounds": peaks, "ending": ending}))


def _processor_seconds() -> float:
    """Of all the benchmark's processes so far, which says more than the clock on a busy machine."""
    return sum(sum(process.cpu_times()[:2]) for process in psutil.Process(os.getppid()).children(recursive=True))


def _take_peak(process: psutil.Process) -> int:
    """Since the last call. Linux keeps it, so no spike is missed."""
    folder = Path("/proc", str(process.pid))
    peak = 1024 * int((folder / "status").read_text().partition("VmHWM:")[2].split()[0])
    (folder / "clear_refs").write_text("5")
    return peak


def started_run(plan: Plan) -> Run:
    """With a lease that no worker of the installation can take, once all sites have checked in."""
    with transaction.atomic():
        run = Run.objects.create(
            id=uuid.UUID(plan.run),
            task=plan.task,
            plan=plan.model_dump(mode="json"),
            plan_hash=plan.hash,
            status=RunStatus.RUNNING,
            lease=uuid.uuid4(),
            lease_ends=timezone.now() + LEASE,
        )
        for member in plan.roster:
            site = Site.objects.create(pk=member.node - 1, name=member.name, key=member.key, status=Status.JOINED)
            Participation.objects.create(run=run, site=site, key=site.key)

    def renew() -> None:
        with suppress(LeaseLost):
            while True:
                run.advance()
                time.sleep(LEASE.total_seconds() / 6)

    threading.Thread(target=renew, daemon=True).start()
    while run.present().count() < len(plan.roster):
        time.sleep(0.2)
    return run


if __name__ == "__main__":
    published, serve = Job.published(), {"sums": sums, "whole_run": whole_run}[sys.argv[1]]
    started = started_run(Plan.model_validate_json((published.folder / "plan.json").read_bytes()))
    serve(published, started, psutil.Process(int(sys.argv[2])))
