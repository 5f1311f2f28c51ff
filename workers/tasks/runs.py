import shutil
from collections import Counter
from contextlib import closing

from django.conf import settings

from federation.checkins import OPEN, Decision
from inference.errors import Refused
from webapp.enrollments.actions import report
from webapp.enrollments.models import Enrollment
from webapp.membership.models import Membership
from webapp.runs.models import Run
from webapp.runs.progress import Progress
from workers.supervision import Child, ChildDied, ChildFailed
from workers.tasks.leased import BACKGROUND, task_for

MOST_DEATHS = 5  # of a site's client in one round; the others are kept waiting until the site pauses


@task_for(Run)
def coordinate_run(run: Run) -> None:
    try:
        with closing(Child("workers.children.server")) as child:
            child.call("coordinate_run", {"run_id": run.id, "lease": run.lease}, renew=run.advance)
    except ChildFailed as error:  # when the lease runs out, the run resumes at its unfinished round
        Progress(run).waiting(f"The coordinator will try again shortly. {error}")
    except Refused as refusal:
        Progress(run).failed(str(refusal))
    finally:
        if Run.objects.filter(pk=run.pk).exclude(status__in=OPEN).exists():
            shutil.rmtree(run.folder, ignore_errors=True)


@task_for(Enrollment)
def take_part(enrollment: Enrollment) -> None:
    """Runs until the lease is lost, which is when the run ends or the admin pauses or withdraws."""
    arguments = {
        "plan": enrollment.plan,
        "coordinator": Membership.objects.get().coordinator,
        "key": settings.HOME.key("signing"),
        "manifest": enrollment.dataset and enrollment.dataset.manifest,
        "folder": enrollment.folder,
    }
    deaths: Counter[int] = Counter()
    with closing(Child("workers.children.client", environment=BACKGROUND)) as child:
        while True:
            try:
                child.call(
                    "take_part",
                    arguments,
                    renew=enrollment.advance,
                    progress=lambda stage, done, total: report(enrollment, stage=stage, done=done, total=total),
                )
            except (ChildFailed, Refused) as error:
                enrollment.refresh_from_db(fields=["round"])
                deaths[enrollment.round] += 1
                if not isinstance(error, ChildDied) or deaths[enrollment.round] >= MOST_DEATHS:
                    report(enrollment, status=Decision.PAUSED, stage="", problem=str(error))
                    return
