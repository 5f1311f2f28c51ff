import io
import resource
from pathlib import PurePosixPath

import numpy as np
import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from inference.prepared import SIZE, Prepared
from inference.results import Outcome, Result
from inference.scans import Patient, Series
from tests.webapp.studies import finish, upload
from webapp.studies.models import Analysis, Study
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
        with django_assert_max_num_queries(7):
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


def test_slices_and_masks_are_served_to_those_signed_in(clinician, caller):
    images = np.random.default_rng(0).integers(256, size=(2, SIZE, SIZE), dtype=np.uint8)
    masks = np.zeros_like(images, bool)
    masks[1, :50] = True
    study = finish(upload(clinician), Outcome(Result("done"), prepared="p.safetensors", slices=2))
    Prepared(images, masks).save(study.folder / "p.safetensors")
    second = clinician.get(f"/api/v1/studies/{study.pk}/analyses/").json()["results"][0]["slices"][1]

    def picture(layer):
        return np.asarray(Image.open(io.BytesIO(clinician.get(second[layer], HTTP_ACCEPT="image/png").content)))

    assert np.array_equal(picture("image"), images[1])
    assert picture("mask")[0, 0, 3] > 0 == picture("mask")[-1, -1, 3]
    assert caller(None).get(second["image"]).status_code == 401
    assert clinician.get(second["image"].replace("/1/", "/2/")).status_code == 404
