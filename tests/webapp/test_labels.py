import pytest

from inference.results import Outcome, Result
from tests.webapp.studies import analysed, finish, scored, upload
from webapp.studies.labels import LabeledStudy, labeled_studies


def label(client, study, **fields):
    return client.post(f"/api/v1/studies/{study.pk}/label/", fields, format="json")


@pytest.mark.parametrize(
    ("task", "result", "labels"),
    [
        ("chest-xray", scored(Mass=0.9, Effusion=0.7, Hernia=0.1), ["Effusion", "Mass"]),
        ("chest-xray", scored(Mass=0.1), []),
        ("tumor-type", scored(glioma=0.9), ["glioma"]),
        ("tumor-type", scored(glioma=0.1), ["no_tumor"]),
    ],
)
def test_agreeing_takes_the_answer_as_the_label(clinician, task, result, labels):
    shown = label(clinician, analysed(clinician, result, task=task), agree=True).json()
    assert (shown["labels"], shown["agrees"], shown["clinician"]) == (labels, True, "clinician")


def test_a_correction_replaces_the_label_and_reaches_datasets(clinician):
    study = analysed(clinician, scored(tumor=0.9), task="brain-tumor", patient_id="p1", age=50, sex="F")
    analysed(clinician, scored(tumor=0.9), task="brain-tumor")
    label(clinician, study, agree=True)
    assert label(clinician, study, labels=["no_tumor"]).json()["agrees"] is False
    expected = LabeledStudy(study.pk, "p1", ("no_tumor",), 50, "F", "", study.folder / "files")
    assert (labeled_studies("brain-tumor"), labeled_studies("tumor-type")) == ([expected], [])
    assert clinician.delete(f"/api/v1/studies/{study.pk}/label/").status_code == 204
    assert labeled_studies("brain-tumor") == []


@pytest.mark.parametrize(("given", "review"), [("AD", "agreed"), ("CN", "corrected")])
def test_an_answer_that_joins_classes_agrees_with_each_of_them(clinician, given, review):
    study = analysed(clinician, scored(**{"MCI or AD": 0.9}), task="alzheimer")
    assert label(clinician, study, agree=True).status_code == 409
    label(clinician, study, labels=[given])
    assert clinician.get(f"/api/v1/studies/{study.pk}/").json()["review"] == review


@pytest.mark.parametrize("result", [scored(tumor=0.5), Result("refused", "There is no model yet.")])
def test_a_study_without_an_answer_can_be_labeled_but_not_agreed_with(clinician, result):
    study = analysed(clinician, result, task="brain-tumor")
    assert label(clinician, study, agree=True).status_code == 409
    assert label(clinician, study, labels=["tumor"]).json()["agrees"] is None


@pytest.mark.parametrize(
    ("task", "labels", "cause"),
    [
        ("brain-tumor", [], "Choose from"),
        ("brain-tumor", ["glioma"], "Choose from"),
        ("brain-tumor", ["tumor", "no_tumor"], "one label"),
        ("chest-xray", ["Mass", "No Finding"], "beside a finding"),
        ("brain-age", ["years"], "takes no labels"),
    ],
)
def test_a_label_that_the_task_lacks_is_refused(clinician, task, labels, cause):
    response = label(clinician, analysed(clinician, Result("done"), task=task), labels=labels)
    assert (response.status_code, cause in response.json()["detail"]) == (400, True)


def test_a_study_under_way_takes_no_label(clinician):
    path = f"/api/v1/studies/{upload(clinician).json()['id']}/label/"
    assert clinician.post(path, {"labels": "Mass"}).status_code == 409


def test_a_label_for_a_result_that_is_no_longer_the_latest_is_refused(clinician):
    study = analysed(clinician, scored(Mass=0.9))
    assert f'data-fields="analysis={study.latest_id}"' in clinician.get(f"/studies/{study.pk}/").text
    again = finish(clinician.post(f"/api/v1/studies/{study.pk}/analyses/"), Outcome(scored(Mass=0.1)))
    assert label(clinician, study, agree=True, analysis=study.latest_id).status_code == 409
    assert label(clinician, study, agree=True, analysis=again.latest_id).json()["labels"] == []


def test_only_a_study_without_a_result_has_its_labels_folded_away(clinician):
    studies = [analysed(clinician, result) for result in (scored(Mass=0.9), Result("refused", "It is a knee."))]
    assert ["no picture to judge by" in clinician.get(f"/studies/{one.pk}/").text for one in studies] == [False, True]
