import numpy as np
import pytest

from inference.errors import Refused
from inference.evaluation.calibration import Answer, Calibration
from inference.evaluation.census import Census
from inference.evaluation.intervals import Figure
from inference.scans import Patient, Slices, Study, Volume, Weighting
from inference.tasks import TASKS
from inference.verdicts import check_age, check_sequence, estimate_age, judge
from tests.inference.evaluation.cohorts import example

TUMOR, TYPES, STAGE, CHEST = (TASKS[name] for name in ("brain-tumor", "tumor-type", "dementia-stage", "chest-xray"))


def calibration(sets, left_out=(), **how):
    how = {"threshold": 0.7, "doubt": 0.25, "sensitivity": 0.9, "specificity": 0.8, **how}
    answers = [Answer(labels=name.split("|"), offered=name not in left_out, **how) for name in sets]
    return Calibration(answers=answers, patients=50)


def study(age=None, weighting=None):
    scan = Volume(np.zeros((1, 1, 1)), np.eye(4), np.eye(4), weighting) if weighting else Slices(())
    return Study(scan, Patient(age=age), (), ())


def trained_on(ages, weighting=Weighting.UNKNOWN):
    return Census.of(TUMOR, [example(age, "tumor", age=age, weighting=weighting) for age in ages])


@pytest.mark.parametrize(
    ("chance", "verdict", "call", "words"),
    [
        (0.9, "finding", "present", "answer is “tumor”"),
        (0.6, "inconclusive", "inconclusive", "cannot decide between “tumor” and “no tumor”"),
        (0.1, "normal", "absent", "answer is “no tumor”"),
    ],
)
def test_a_score_is_read_against_its_threshold(chance, verdict, call, words):
    result = judge(TUMOR, calibration(TUMOR.labels, scale=0.5), 2 * np.log([chance, 1 - chance]))
    assert (result.status, result.verdict, result.warnings) == ("done", verdict, ())
    assert result.scores == pytest.approx({"tumor": chance, "no_tumor": 1 - chance})
    assert [(one.label, one.threshold, one.sensitivity, one.call) for one in result.findings] == [
        ("tumor", 0.7, 0.9, call)
    ]
    assert words in result.summary


def test_a_tumor_of_unclear_type_is_never_normal():
    result = judge(TYPES, calibration(TYPES.labels, doubt=0.4), np.log([0.3, 0.35, 0.34, 0.01]))
    assert result.verdict == "inconclusive"
    assert [one.label for one in result.findings] == ["meningioma", "pituitary", "glioma"]


def test_merged_stages_have_one_score():
    result = judge(STAGE, calibration(["CDR 0", "CDR 0.5", "CDR 1|CDR 2"]), np.log([0.1, 0.1, 0.4, 0.4]))
    assert result.scores == pytest.approx({"CDR 0": 0.1, "CDR 0.5": 0.1, "CDR 1 or CDR 2": 0.8})
    assert (result.verdict, result.findings[0].label) == ("finding", "CDR 1 or CDR 2")
    assert "does not tell CDR 1 and CDR 2 apart" in result.warnings[0]


@pytest.mark.parametrize(
    ("mass", "verdict", "words"), [(3, "finding", "flags Mass"), (0, "inconclusive", "for Mass"), (-3, "normal", "No ")]
)
def test_a_rare_finding_is_left_out_and_the_others_stand_alone(mass, verdict, words):
    outputs = np.array([{"Mass": mass, "Hernia": 9}.get(label, -5.0) for label in CHEST.labels])
    result = judge(CHEST, calibration(CHEST.labels, left_out=["Hernia"]), outputs)
    assert (result.verdict, result.findings[0].label, len(result.findings)) == (verdict, "Mass", 13)
    assert words in result.summary
    assert "Hernia" not in result.scores
    assert "does not look for Hernia" in result.warnings[0]


@pytest.mark.parametrize("task", [TUMOR, CHEST], ids=lambda task: task.name)
def test_a_model_that_can_offer_nothing_never_says_normal(task):
    result = judge(task, calibration(task.labels, left_out=task.labels), np.arange(len(task.labels)) * 9.0)
    assert (result.verdict, result.findings) == ("inconclusive", ())
    assert "too few patients" in result.summary


def test_an_uncalibrated_model_says_so():
    assert "not a probability" in judge(TUMOR, Calibration.identity(TUMOR), np.array([3.0, 0])).warnings[0]


def test_the_gap_is_given_only_with_a_true_age():
    assert estimate_age(64.25, None, None).scores == {"years": 64.25}
    result = estimate_age(64.0, 70, Figure(value=7, low=6, high=8))
    assert (result.scores, result.verdict) == ({"years": 64, "gap": -6}, "estimate")
    assert "6.0 below the true age. On healthy people the model is off by 7.0 years" in result.summary


@pytest.mark.parametrize(("ages", "age"), [(range(60, 90), 25), (range(60, 90), 49), (range(18, 60), 8), ([25], 70)])
def test_a_patient_far_outside_the_training_ages_gets_no_score(ages, age):
    with pytest.raises(Refused, match=f"The patient is {age}, and the model was trained on people aged"):
        check_age(trained_on(ages), study(age))


def test_a_patient_just_outside_gets_a_warning_and_an_unknown_age_none():
    training = trained_on(range(60, 90))
    assert [len(check_age(training, study(age))) for age in (55, 60, 90, 95, None)] == [1, 0, 0, 1, 0]
    assert check_age(trained_on([None]), study(5)) == ()


def test_another_sequence_than_the_models_gets_a_warning():
    training = trained_on(range(20), Weighting.T1)
    scans = (Weighting.FLAIR, Weighting.T1, Weighting.UNKNOWN, None)
    warnings = [check_sequence(training, study(weighting=one)) for one in scans]
    assert warnings == [("The model was trained on T1 scans, and may misread this FLAIR scan.",), (), (), ()]
    assert check_sequence(trained_on(range(20)), study(weighting=Weighting.FLAIR)) == ()
