from dataclasses import dataclass

from django.urls import reverse

from federation.checkins import Decision
from federation.plans import MINIMUM_PATIENTS
from webapp.accounts.models import Role, User
from webapp.datasets.models import Dataset, Status
from webapp.enrollments.models import Enrollment
from webapp.membership.models import Membership
from webapp.studies.models import Study


@dataclass(frozen=True)
class Step:
    title: str
    advice: str
    path: str  # of the page where it is done
    done: bool


def next_step() -> Step | None:
    """None once the site has enrolled in a run, whatever it skipped on the way."""
    return None if _has_enrolled() else next(step for step in steps() if not step.done)


def _has_enrolled() -> bool:
    return Enrollment.objects.exclude(status__in=[Decision.INVITED, Decision.DECLINED]).exists()


def steps() -> list[Step]:
    return [
        Step(
            "Analyse a first study",
            "Starter models answer at once, before any training. Drop in a brain MRI or a chest film.",
            reverse("studies"),
            Study.objects.exists(),
        ),
        Step(
            "Add a clinician",
            "Clinicians send studies and review results. They cannot approve a plan or change which model is served.",
            reverse("users"),
            User.objects.filter(role=Role.CLINICIAN).exists(),
        ),
        Step(
            "Import a dataset",
            f"Labeled studies of at least {MINIMUM_PATIENTS} patients. They stay here. Some are held out from "
            "training, to check each new model on.",
            reverse("datasets"),
            Dataset.objects.filter(status=Status.READY).exists(),
        ),
        Step(
            "Join a federation",
            "Ask its coordinator for an invitation, and paste it in. This site calls out, so no port has to be opened.",
            reverse("federation"),
            Membership.objects.exists(),
        ),
        Step(
            "Approve a plan",
            "When the coordinator plans a run, a banner asks you to read what would leave this site. Nothing is "
            "trained until you approve it.",
            reverse("federation"),
            _has_enrolled(),
        ),
    ]
