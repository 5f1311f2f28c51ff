import io
import resource
from pathlib import PurePosixPath

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from inference.prepared import Prepared
from inference.results import Outcome, Result
from inference.scans import Patient, Series
from tests.webapp.studies import HOT, analysed, finish, scored, upload, with_pictures
from webapp.global_models.serving import served_version
from webapp.studies.listing import ORDERS
from webapp.studies.models import Analysis, Label, Study
from webapp.studies.pictures import SCALE
from webapp.uploads import _places

MARKUP = "<script>alert(1)</script>"


def test_an_upload_is_stored_and_queued(clinician):
    response = upload(clinician, reference="order 7", patient_id="p1", age="61.5", sex="female")
    assert response.status_code == 202
    shown = clinician.get(f"/api/v1/studies/{response.json()['id']}/").json()
    expected = {"status": "queued", "result": None, "reference": "order 7", "patient_id": "p1", "age": 61.5, "sex": "F"}
    assert expected.items() <= shown.items()
    assert (Study.objects.get().folder / "files" / "IM0001").read_bytes() == b"pixels"


def test_five_thousand_files_of_one_name_are_all_kept_with_few_descriptors(clinician):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
    try:
        assert upload(clinician, [b"%d" % number for number in range(5000)]).status_code == 202
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert len({file.read_bytes() for file in Study.objects.get().folder.rglob("IM0001")}) == 5000


@given(st.lists(st.lists(st.sampled_from(["a", "b", "repeat-2"]), min_size=1, max_size=3).map("/".join), max_size=12))
def test_no_file_takes_the_place_of_another(paths):
    places = list(_places(paths))
    assert len(set(places)) == len(paths)
    assert [place.name for place in places] == [PurePosixPath(path).name for path in paths]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"task": "knee"}, "is not a task"),
        ({"files": []}, "at least one file"),
        ({"age": "200"}, "130"),
        ({"age": "nan"}, "number"),
        ({"sex": "x"}, "F or M"),
        ({"paths": ["../outside"]}, "not a path inside"),
        ({"paths": ["C:\\scan"]}, "not a path inside"),
        ({"paths": ["a", "b"]}, "one path a file"),
        ({"paths": ["é" * 200]}, "longer than"),
        ({"contents": [b"1", b"2"], "paths": ["a", "a/b"]}, "both a file and a folder"),
    ],
)
def test_a_bad_upload_is_told_why_and_leaves_nothing(clinician, settings, fields, cause):
    before = set(settings.HOME.path.glob("studies/*"))
    response = upload(clinician, **fields)
    assert response.status_code == 400
    assert cause in str(response.json())
    assert not Study.objects.exists()
    assert set(settings.HOME.path.glob("studies/*")) == before


def test_an_idempotency_key_makes_one_study_of_one_upload(clinician, caller):
    first = upload(clinician, key="k").json()["id"]
    assert upload(clinician, key="k").json()["id"] == first
    assert upload(clinician, [b"other pixels"], key="k").status_code == 409
    assert upload(caller("clinician", "colleague"), key="k").json()["id"] != first
    assert Study.objects.count() == 2
    assert (Study.objects.get(pk=first).folder / "files" / "IM0001").read_bytes() == b"pixels"


def test_lists_filter_and_paginate_in_a_constant_number_of_queries(clinician, django_assert_max_num_queries):
    responses = [upload(clinician, reference=str(number)) for number in range(12)]
    moment = timezone.now()
    refused = finish(responses[3], Outcome(Result("refused", "It is a knee.")))

    def found(**query):
        return clinician.get("/api/v1/studies/", query).json()

    for query in ({"status": "refused"}, {"updated_after": moment.isoformat()}, {"reference": "3"}):
        assert [study["id"] for study in found(**query)["results"]] == [str(refused.pk)]
    assert (found(page_size=5, page=3)["count"], len(found(page_size=5, page=3)["results"])) == (12, 2)
    assert "status" in found(status="unheard-of")
    for path in ("/api/v1/studies/", "/studies/"):
        with django_assert_max_num_queries(9):
            clinician.get(path)


@pytest.mark.parametrize("status", ["refused", "failed"])
def test_a_failure_never_looks_like_a_result(clinician, status):
    study = finish(upload(clinician), Outcome(Result(status, "The cause.")))
    shown = clinician.get(f"/api/v1/studies/{study.pk}/").json()
    assert (shown["status"], shown["result"]["reason"], shown["result"]["scores"]) == (status, "The cause.", {})
    page = clinician.get(f"/studies/{study.pk}/").text
    assert "The cause." in page
    assert "<meter" not in page


def test_the_files_say_who_the_patient_is_and_a_mismatch_is_pointed_out(clinician):
    outcome = Outcome(Result("done", scores={"Mass": 0.5}), patient=Patient("tagged", "A\0B", None, "M"))
    study = finish(upload(clinician, patient_id="typed", age=40), outcome)
    shown = clinician.get(f"/api/v1/studies/{study.pk}/").json()
    assert (shown["patient_id"], shown["patient_name"], shown["age"], shown["sex"]) == ("tagged", "AB", 40, "M")
    assert "named patient typed" in shown["result"]["warnings"][0]
    again = finish(clinician.post(f"/api/v1/studies/{study.pk}/analyses/"), outcome)
    assert "named patient typed" in Analysis.objects.get(pk=again.latest_id).result["warnings"][0]


def test_users_text_stays_text(clinician):
    series = Series(MARKUP, MARKUP, "MR", 1, True, True, MARKUP)
    outcome = Outcome(Result("done", scores={"Mass": 0.5}, warnings=(MARKUP,)), (series,), Patient(MARKUP, MARKUP))
    study = finish(upload(clinician, reference=MARKUP), outcome)
    for path in ("/studies/", f"/studies/{study.pk}/"):
        assert "&lt;script&gt;" in clinician.get(path).text
        assert MARKUP not in clinician.get(path).text


def test_another_series_is_a_new_analysis_and_the_old_one_stays(clinician):
    response = upload(clinician)
    path = f"/api/v1/studies/{response.json()['id']}/analyses/"
    assert clinician.post(path, {"series": "5"}).status_code == 409
    finish(response, Outcome(Result("done", scores={"Mass": 0.5})))
    assert clinician.post(path, {"series": "5"}, format="json").json()["status"] == "queued"
    assert [one["status"] for one in clinician.get(path).json()["results"]] == ["queued", "done"]
    assert Study.objects.get().latest.chosen_series == "5"


def test_slices_masks_and_heat_are_served_to_those_signed_in(clinician, caller):
    study, images = with_pictures(clinician)
    second = clinician.get(f"/api/v1/studies/{study.pk}/analyses/").json()["results"][0]["slices"][1]

    def picture(layer):
        return np.asarray(Image.open(io.BytesIO(clinician.get(second[layer], HTTP_ACCEPT="image/png").content)))

    assert np.array_equal(picture("image"), images[1])
    assert np.argwhere(picture("mask")[..., 3])[:, 0].mean() / SCALE == pytest.approx(50, abs=1)
    assert np.argwhere(picture("heat")[..., 3]).mean(axis=0) == pytest.approx((np.array(HOT) + 0.5) * 14, abs=1)
    assert caller(None).get(second["image"]).status_code == 401
    assert clinician.get(second["image"].replace("/1/", "/2/")).status_code == 404


@pytest.mark.parametrize("oriented", [True, False])
def test_orientation_letters_are_shown_only_where_they_are_known(clinician, oriented):
    page = clinician.get(f"/studies/{with_pictures(clinician, oriented=oriented)[0].pk}/").text
    assert (">R</abbr>" in page, "Sides not known" in page) == (oriented, not oriented)


def test_a_table_task_shows_its_measures_and_no_viewer(clinician):
    result = Result("done", scores={"years": 71.24, "gap": 6.24}, verdict="estimate", summary="Older than 65.")
    study = finish(upload(clinician, task="brain-age"), Outcome(result, prepared="p.safetensors"))
    Prepared.of_measures({"Left-Hippocampus": 3456.5}).save(study.folder / "p.safetensors")
    page = clinician.get(f"/studies/{study.pk}/").text
    assert [text in page for text in ("71.2 years", "Left-Hippocampus", "data-viewer")] == [True, True, False]


def test_a_repeated_upload_is_recognized_whatever_its_folder_is_called(clinician, caller, settings):
    def send(client, top, **fields):
        return upload(client, [b"1", b"2"], paths=[f"{top}/a", f"{top}/b"], **fields).json()

    first = send(clinician, "scan")
    folders = set(settings.HOME.path.glob("studies/*"))
    again = send(caller("clinician", "colleague"), "scan (copy)")
    assert (first["repeated"], again["repeated"], again["id"], again["source"]) == (False, True, first["id"], "scan")
    assert (Analysis.objects.count(), set(settings.HOME.path.glob("studies/*"))) == (1, folders)
    for other in ({"task": "alzheimer"}, {"reference": "order 2"}, {"age": 60}, {"key": "k"}):
        assert not send(clinician, "scan", **other)["repeated"]


@pytest.mark.parametrize(
    ("served", "status", "analyses"), [("now", "done", 1), ("before", "done", 2), ("now", "failed", 2)]
)
def test_a_repeat_is_analysed_again_after_a_failure_or_a_change_of_model(clinician, served, status, analyses):
    study = finish(upload(clinician), Outcome(Result(status)))
    Analysis.objects.update(served=served_version("chest-xray") if served == "now" else "an older one")
    again = upload(clinician).json()
    assert (again["id"], again["status"] == "queued") == (str(study.pk), analyses == 2)
    assert study.analyses.count() == analyses


def test_the_same_files_under_another_patient_are_pointed_out(clinician):
    upload(clinician, patient_id="first")
    assert "also sent for" in clinician.get(f"/studies/{upload(clinician, patient_id='second').json()['id']}/").text


def test_a_patients_other_studies_stand_beside_a_result(clinician):
    earlier, other, now = (analysed(clinician, scored(Mass=0.9), patient_id=one) for one in ("p1", "p10", "p1"))
    beside = clinician.get(f"/studies/{now.pk}/").context["of_patient"]
    assert list(beside) == [earlier] != [other]
    unnamed = [analysed(clinician, scored(Mass=0.9)) for _ in range(2)]
    assert not clinician.get(f"/studies/{unnamed[0].pk}/").context["of_patient"]


def test_the_worklist_sorts_by_urgency_and_a_review_takes_a_study_off_the_top(clinician):
    results = {
        "normal": scored(Mass=0.1),
        "likely": scored(Mass=0.6),
        "refused": Result("refused", "It is a knee."),
        "reviewed": scored(Mass=0.99),
        "certain": scored(Mass=0.9),
        "unclear": scored(Mass=0.5),
    }
    studies = {name: analysed(clinician, result, reference=name) for name, result in results.items()}
    clinician.post(f"/api/v1/studies/{studies['reviewed'].pk}/label/", {"agree": True})

    def listed(**query):
        return [study["reference"] for study in clinician.get("/api/v1/studies/", query).json()["results"]]

    assert listed(order="urgent") == ["certain", "likely", "unclear", "refused", "normal", "reviewed"]
    assert (listed(review="agreed"), listed(verdict="inconclusive")) == (["reviewed"], ["unclear"])


@pytest.mark.parametrize(("text", "count"), [("MULLER, zoë", 1), ("p-17", 1), ("müller p-18", 0), ("%", 0), ("im0", 1)])
def test_a_search_ignores_case_accents_and_order(clinician, text, count):
    finish(upload(clinician), Outcome(Result("done"), patient=Patient("P-17", "Zoë Müller")))
    assert clinician.get("/api/v1/studies/", {"search": text}).json()["count"] == count
    assert len(clinician.get("/studies/", {"search": text}).context["page"]) == count


@pytest.mark.parametrize("order", ORDERS)
def test_no_order_of_the_worklist_sorts_every_study(order):
    assert "TEMP B-TREE" not in Study.objects.order_by(*ORDERS[order])[:50].explain()


def test_deleting_a_study_leaves_nothing_of_it(clinician, settings, django_capture_on_commit_callbacks):
    study, _ = with_pictures(clinician)
    clinician.post(f"/api/v1/studies/{study.pk}/label/", {"agree": True})
    cached = settings.HOME.cache.path / study.latest.prepared
    cached.parent.mkdir(exist_ok=True)
    cached.hardlink_to(study.latest.prepared_file)
    with django_capture_on_commit_callbacks(execute=True):
        assert clinician.delete(f"/api/v1/studies/{study.pk}/").status_code == 204
    assert (study.folder.exists(), cached.exists()) == (False, False)
    assert [model.objects.count() for model in (Study, Analysis, Label)] == [0, 0, 0]
    assert clinician.get(f"/studies/{study.pk}/", headers={"HX-Request": "true"})["HX-Redirect"] == "/studies/"


@pytest.mark.parametrize("placeholder", ["ANON", "000", "Anonymous", "unknown", "de-identified"])
def test_a_placeholder_is_no_patient_id(clinician, placeholder):
    outcome = Outcome(Result("done"), patient=Patient(placeholder))
    typed, untyped = (finish(upload(clinician, patient_id=id), outcome) for id in ("ANON17", placeholder))
    assert (typed.patient_id, typed.latest.result["warnings"], untyped.patient_id) == ("ANON17", [], "")


def test_another_name_under_the_same_id_is_another_patient(clinician):
    outcomes = (Outcome(Result("done"), patient=Patient("1", name)) for name in ("Ann", "ANN", "", "Bob"))
    ann, *hers, _ = (finish(upload(clinician, [b"%d" % n]), outcome) for n, outcome in enumerate(outcomes))
    assert set(clinician.get(f"/studies/{ann.pk}/").context["of_patient"]) == set(hers)


def test_a_study_is_deleted_whatever_its_folders_are_called(clinician, django_capture_on_commit_callbacks):
    study = finish(upload(clinician, paths=["x.safetensors/a"]), Outcome(Result("done")))
    with django_capture_on_commit_callbacks(execute=True):
        clinician.delete(f"/api/v1/studies/{study.pk}/")
    assert not study.folder.exists()


def test_a_deletion_takes_the_events_counter_last(clinician):
    study = analysed(clinician, scored(Mass=0.9))
    with CaptureQueriesContext(connection) as queries:
        clinician.delete(f"/api/v1/studies/{study.pk}/")
    tables = [table for one in queries for table in ("studies_", "events_counter") if table in one["sql"]]
    assert "studies_" not in tables[tables.index("events_counter") :]
