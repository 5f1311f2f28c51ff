"""The same files, sent for another patient. It is looked up on reading, as a twin may come or go after a result."""

from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery

from webapp.studies.models import Study


def twins(content: str | OuterRef, patient_id: str | OuterRef) -> QuerySet[Study]:
    return Study.objects.filter(content=content).exclude(patient_id="").exclude(patient_id=patient_id).order_by()


def with_twin_patients(studies: QuerySet[Study]) -> QuerySet[Study]:
    """Spares `twin_patient` a query for each study."""
    others = twins(OuterRef("content"), OuterRef("patient_id")).values("patient_id")
    return studies.annotate(twin_patient=Subquery(others[:1]))


def twin_patient(study: Study) -> str | None:
    if hasattr(study, "twin_patient"):
        return study.twin_patient
    return twins(study.content, study.patient_id).values_list("patient_id", flat=True).first()


def twin_warnings(patient: str | None) -> list[str]:
    return [f"The same files were also sent for patient {patient}. Check whose they are."] if patient else []


def with_twin_warning(shown: dict[str, Any], patient: str | None) -> dict[str, Any]:
    """`shown` is a study or an analysis, as the API gives it."""
    if result := shown["result"]:
        result["warnings"] = [*twin_warnings(patient), *result["warnings"]]
    return shown
