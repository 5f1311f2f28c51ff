"""The PDF report and the CSV export."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypdf import PdfReader

from inference.results import Outcome, Result
from inference.scans import Patient
from tests.webapp.studies import analysed, finish, scored, upload, with_pictures
from webapp.studies.report import UNDRAWABLE
from webapp.studies.spreadsheet import write_studies


def report(client, study):
    response = client.get(f"/api/v1/studies/{study.pk}/analyses/{study.latest_id}/report/")
    assert response["Content-Type"] == "application/pdf"
    pages = PdfReader(io.BytesIO(response.content)).pages
    return " ".join(" ".join(page.extract_text() for page in pages).split()), pages


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\N{BYTE ORDER MARK}"), newline="")))


def test_a_report_has_the_result_the_pictures_and_the_review(clinician):
    study, _ = with_pictures(clinician)
    clinician.post(f"/api/v1/studies/{study.pk}/label/", {"labels": "No Finding"})
    text, pages = report(clinician, study)
    for expected in ("Mass Present 90% 50%", "Edema Absent 1.2%", "No Finding. Labeled by clinician", "Research use"):
        assert expected in text
    assert len(pages[0].images) == 2


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("Łukasz Ñúñez Ёлкина Ψ", "Łukasz Ñúñez Ёлкина Ψ"),
        ("<b>A & <font size=90", "<b>A & <font size=90"),
        ("山田 محمد", f"{UNDRAWABLE * 2} {UNDRAWABLE * 4}"),
        ("W" * 200, "W" * 30),
    ],
)
def test_a_name_in_any_script_is_text_in_a_report(clinician, name, printed):
    study = finish(upload(clinician), Outcome(Result("refused", "It is <a knee>."), patient=Patient("p", name)))
    text, _ = report(clinician, study)
    assert (printed in text, "No result It is <a knee>." in text) == (True, True)
    assert ("cannot print" in text) == (UNDRAWABLE in printed)


def test_there_is_no_report_before_there_is_a_result(clinician):
    study = upload(clinician).json()
    assert clinician.get(f"/api/v1/studies/{study['id']}/analyses/{study['analysis']}/report/").status_code == 409


def test_the_export_has_the_filtered_studies_in_a_constant_number_of_queries(clinician, django_assert_max_num_queries):
    studies = [analysed(clinician, scored(Mass=score), reference="=1+1", age=40) for score in (0.9, 0.1, 0.8, 0.7)]
    clinician.post(f"/api/v1/studies/{studies[0].pk}/label/", {"labels": ["Edema", "Mass"]})
    with django_assert_max_num_queries(6):
        rows = rows_of(clinician.get("/api/v1/studies/export/?verdict=finding&order=oldest").text)
    assert [(row["Mass"], row["label"]) for row in rows] == [("0.9", "Mass|Edema"), ("0.8", ""), ("0.7", "")]
    assert (rows[0]["reference"], rows[0]["age"], rows[0]["review"]) == ("'=1+1", "40.0", "corrected")


@given(st.text(st.sampled_from("=+-@ \t\r\n,;\"'a山"), max_size=8))
def test_any_text_is_one_cell_and_no_formula(text):
    file = io.StringIO(newline="")
    write_studies(file, [{"patient_name": text, "result": {"scores": {"gap": -2.5}}}], ["brain-age"])
    (row,) = rows_of(file.getvalue())
    assert row["patient_name"] in (text, f"'{text}")
    assert not row["patient_name"].lstrip().startswith(tuple("=+-@"))
    assert row["gap"] == "-2.5"


def test_the_same_files_under_another_patient_are_a_warning_wherever_a_result_goes(clinician):
    first, second = (finish(upload(clinician, patient_id=id), Outcome(scored(Mass=0.9))) for id in ("p1", "p2"))
    path, warning = f"/api/v1/studies/{first.pk}/", "also sent for patient p2"
    for shown in (path, f"{path}analyses/", "/api/v1/studies/?patient_id=p1", "/api/v1/studies/export/?patient_id=p1"):
        assert clinician.get(shown).text.count(warning) == 1
    assert warning in report(clinician, first)[0]
    clinician.delete(f"/api/v1/studies/{second.pk}/")
    assert clinician.get(path).json()["result"]["warnings"] == []
