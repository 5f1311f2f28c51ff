from federation.checkins import Headcount
from webapp.datasets.models import Dataset


def headcounts() -> dict[str, Headcount]:
    """For each task, the largest dataset that could take part. A run uses one, and two may hold the same patients."""
    datasets = Dataset.objects.defer("skipped").order_by("patients")
    return {one.task: Headcount.of(one.patients, one.classes) for one in datasets if one.can_train}
