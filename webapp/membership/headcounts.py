from federation.checkins import Headcount
from webapp.datasets.models import Dataset
from webapp.enrollments.offers import contents_of


def headcounts() -> dict[str, Headcount]:
    """For each task, the largest dataset that could take part. A run uses one, and two may hold the same patients."""
    datasets = Dataset.objects.prefetch_related("additions").order_by("patients")
    largest = {one.task: one for one in datasets if one.can_train}
    return {task: Headcount.of(one.patients, contents_of(one).patients) for task, one in largest.items()}
