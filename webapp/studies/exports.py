"""A selection of the site's studies as one CSV file."""

import io
from collections.abc import Iterator
from typing import Any

from django.db.models import F, QuerySet

from inference.tasks import TASKS
from webapp.studies.models import Label, Study
from webapp.studies.spreadsheet import DETAILS, write_studies
from webapp.studies.twins import with_twin_warning


def as_csv(studies: QuerySet[Study]) -> bytes:
    """`studies` have been through `with_twin_patients`."""
    present = set(studies.order_by().values_list("task", flat=True).distinct())
    with io.TextIOWrapper(content := io.BytesIO(), "utf-8", newline="", write_through=True) as file:
        write_studies(file, _rows(studies), [task for task in TASKS if task in present])
        return content.getvalue()


def _rows(studies: QuerySet[Study]) -> Iterator[dict[str, Any]]:
    """Plain values, because a serializer takes many times as long over a site's every study."""
    current = Label.objects.filter(study__in=studies.order_by().values("pk"), task=F("study__task"))
    names = {label.study_id: label.names for label in current.only("study", "task", "labels").iterator()}
    for row in studies.prefetch_related(None).values(*DETAILS, "twin_patient", result=F("latest__result")).iterator():
        label = {"names": names[row["id"]]} if row["id"] in names else None
        yield with_twin_warning({**row, "created": row["created"].isoformat(), "label": label}, row["twin_patient"])
