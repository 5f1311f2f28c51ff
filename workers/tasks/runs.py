import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import filelock
from django.conf import settings

from federation.checkins import OPEN, Decision
from inference.errors import Refused
from webapp.enrollments.actions import report
from webapp.enrollments.models import Enrollment
from webapp.membership.models import Membership, Policy
from webapp.runs.models import Run
from webapp.runs.progress import Progress
from webapp.sites.models import Site
from workers.supervision import RENEW_SECONDS, Child, ChildDied, ChildFailed
from workers.tasks.leased import confined, task_for

MOST_DEATHS = 5  # of a child in one round, before it is no longer started again at once
HEARING_SECONDS = 10  # for the sites to hear that a longer roster is in force
RESTING = "Outside training hours"


class _HoursOver(Exception):
    pass


@task_for(Run)
def coordinate_run(run: Run) -> None:
    try:
        _let_sites_hear(run)
        _coordinate(run)
    except ChildFailed as error:  # when the lease runs out, the run resumes at its unfinished round
        Progress(run).waiting(f"The coordinator will try again shortly. {error}")
    except Refused as refusal:
        Progress(run).failed(str(refusal))
    finally:
        if Run.objects.filter(pk=run.pk).exclude(status__in=OPEN).exists():
            shutil.rmtree(run.folder, ignore_errors=True)


def _let_sites_hear(run: Run) -> None:
    """Or the round would go ahead with the first few that did."""
    behind = run.enrolled().filter(site__in=Site.objects.online()).exclude(plan_hash=run.plan_hash)
    end = time.monotonic() + HEARING_SECONDS
    while behind.exists() and time.monotonic() < end:
        time.sleep(0.2)
        run.advance()


def _coordinate(run: Run) -> None:
    deaths: Counter[int] = Counter()
    with closing(Child("workers.children.server")) as child:
        while True:
            try:
                return child.call("coordinate_run", {"run_id": run.id, "lease": run.lease}, renew=run.advance)
            except ChildDied:
                if _dies_too_often(run, deaths):
                    raise


@task_for(Enrollment)
def take_part(enrollment: Enrollment) -> None:
    """Runs until the lease is lost, which is when the run ends or the admin pauses or withdraws."""
    deaths: Counter[int] = Counter()
    with _alone(enrollment):
        while True:
            try:
                _rest(enrollment)
                with suppress(_HoursOver):
                    _train(enrollment)
            except (ChildFailed, Refused) as error:
                if not isinstance(error, ChildDied) or _dies_too_often(enrollment, deaths):
                    report(enrollment, status=Decision.PAUSED, stage="", problem=str(error))
                    return


@contextmanager
def _alone(enrollment: Enrollment) -> Iterator[None]:
    """Wait out a client that has yet to notice its lost lease. Two at once could take one step of a sum twice."""
    lock = filelock.FileLock(enrollment.folder / "lock", timeout=RENEW_SECONDS)
    while not lock.is_locked:
        enrollment.advance()
        with suppress(filelock.Timeout):
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _rest(enrollment: Enrollment) -> None:
    if Policy.current().resting:
        report(enrollment, stage=RESTING, done=0, total=0)
    while Policy.current().resting:
        time.sleep(RENEW_SECONDS)
        enrollment.advance()


def _train(enrollment: Enrollment) -> None:
    def renew() -> None:
        enrollment.advance()
        if Policy.current().resting:
            raise _HoursOver

    arguments = {
        "plan": enrollment.plan,
        "coordinator": Membership.objects.get().coordinator,
        "key": settings.HOME.key("signing"),
        "manifest": enrollment.dataset and enrollment.dataset.manifest,
        "folder": enrollment.folder,
    }
    with closing(Child("workers.children.client", environment=confined(Policy.current().threads))) as child:
        child.call(
            "take_part",
            arguments,
            renew=renew,
            progress=lambda stage, done, total: report(enrollment, stage=stage, done=done, total=total),
        )


def _dies_too_often(job: Run | Enrollment, deaths: Counter[int]) -> bool:
    job.refresh_from_db(fields=["round"])
    deaths[job.round] += 1
    return deaths[job.round] >= MOST_DEATHS
