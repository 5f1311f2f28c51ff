import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from sklearn.linear_model import LogisticRegression

from inference.evaluation.calibration import Answer, Calibration
from inference.evaluation.figures import evaluate
from inference.evaluation.fitting import fit_calibration
from inference.evaluation.tally import Tally
from inference.tasks import TASKS
from tests.inference.evaluation.cohorts import census, chances, cohort, fitted

TUMOR, TYPES, STAGE, CHEST = (TASKS[name] for name in ("brain-tumor", "tumor-type", "dementia-stage", "chest-xray"))


def by_name(task):
    return getattr(task, "name", None)


def unvalidated(task, *counts):
    return fit_calibration(task, Tally.of(task, [], np.empty((0, len(task.labels)))), census(task, *counts))


@pytest.mark.parametrize("task", [TUMOR, TYPES, CHEST], ids=by_name)
def test_the_identity_and_a_fit_on_nobody_leave_scores_as_they_are(task):
    outputs = cohort(task, 20)[2]
    for calibration in (Calibration.identity(task), unvalidated(task, *[20] * len(task.labels))):
        assert calibration.calls(task, outputs).scores == pytest.approx(chances(task, outputs))
        assert {(answer.sensitivity, answer.specificity) for answer in calibration.answers} == {(None, None)}


def test_the_fit_from_sums_is_scikit_learns_on_the_scores():
    examples, truth, outputs = cohort(TUMOR, 4000, signal=1)
    outputs = outputs * 3 + [1.5, 0]
    ours = fit_calibration(TUMOR, Tally.of(TUMOR, examples, outputs), census(TUMOR, 50, 50)).answers[0]
    theirs = LogisticRegression(C=1e6).fit(outputs @ [[1], [-1]], truth[:, 0])
    assert (ours.scale, ours.shift) == pytest.approx((theirs.coef_[0, 0], theirs.intercept_[0]), abs=0.02)


@pytest.mark.parametrize("task", [TUMOR, TYPES, CHEST], ids=by_name)
@pytest.mark.parametrize("sureness", [0.3, 4])
def test_scores_come_to_mean_what_they_say(task, sureness):
    def distort(outputs):
        return outputs * sureness + 2 * task.multi_label  # as class weights do

    calibration = fitted(task, 1500, distort=distort, signal=1.5)
    examples, _, outputs = cohort(task, 3000, seed=1, signal=1.5)
    before, after = (evaluate(task, Tally.of(task, examples, distort(outputs), one)) for one in (None, calibration))
    assert after.calibration_error < min(0.04, before.calibration_error / 2)


@pytest.mark.parametrize(("task", "signal"), [(TUMOR, 1.82), (TUMOR, 2.5), (TYPES, 2.45), (TYPES, 3.1)], ids=by_name)
def test_tumor_models_are_seldom_inconclusive_and_more_accurate_on_the_rest(task, signal):
    examples, _, outputs = cohort(task, 1500, seed=99, signal=signal)
    for seed, patients in enumerate([0, 5, 50, 50, 100, 250]):
        figures = evaluate(task, Tally.of(task, examples, outputs, fitted(task, patients, seed, signal=signal)))
        assert 0.88 < figures.accuracy.value < figures.conclusive_accuracy.value
        assert 0.002 < figures.inconclusive.value < 0.12


@pytest.mark.parametrize("patients", [0, 50, 700])
def test_fourteen_findings_do_not_flood_the_reader(patients):
    _, truth, outputs = cohort(CHEST, 2000, seed=1, signal=1)
    calls = fitted(CHEST, patients, signal=1).calls(CHEST, outputs)
    assert calls.inconclusive.mean() < 0.2
    assert calls.present.any(axis=1).mean() == pytest.approx(truth.any(axis=1).mean(), abs=0.12)


@pytest.mark.parametrize("task", [TUMOR, TYPES, CHEST], ids=by_name)
def test_a_thresholds_sensitivity_and_specificity_are_those_on_validation(task):
    _, truth, outputs = cohort(task, 3000, signal=1.5)
    calibration = fitted(task, 3000, distort=lambda raw: raw * 2, signal=1.5)
    reached = calibration.calls(task, outputs * 2).scores >= [answer.threshold for answer in calibration.answers]
    for answer, said, true in zip(calibration.answers, reached.T, truth.T, strict=True):
        measured = (said[true].mean(), 1 - said[~true].mean())
        assert (answer.sensitivity, answer.specificity) == pytest.approx(measured, abs=0.03)


def test_normal_is_never_called_against_the_odds():
    calls = fitted(TUMOR, 200, priors=[0.9, 0.1]).calls(TUMOR, np.array([[0.1, 0], [0, 3]]))
    assert calls.present[:, 1].tolist() == [False, True]


@given(st.lists(st.floats(-2000, 2000), min_size=4, max_size=4))
def test_classes_give_one_answer_or_none_and_scores_that_sum_to_one(outputs):
    answers = (Answer(labels=(label,), scale=0.4, shift=at / 4, doubt=0.2) for at, label in enumerate(TYPES.labels))
    calls = Calibration(answers=tuple(answers)).calls(TYPES, np.array([outputs]))
    assert calls.scores.sum() == pytest.approx(1)
    assert calls.present.sum() + calls.inconclusive.sum() == 1


@pytest.mark.parametrize(
    ("task", "counts", "names"),
    [
        (STAGE, (50, 30, 10, 10), ["CDR 0", "CDR 0.5", "CDR 1", "CDR 2"]),
        (STAGE, (50, 12, 20, 2), ["CDR 0", "CDR 0.5", "CDR 1 or CDR 2"]),
        (STAGE, (11, 3, 20, 15), ["CDR 0", "CDR 0.5 or CDR 1", "CDR 2"]),
        (STAGE, (50, 30, 5, 0), ["CDR 0", "CDR 0.5 or CDR 1 or CDR 2"]),
        (TYPES, (9, 50, 20, 15), ["meningioma", "glioma or pituitary", "no_tumor"]),
    ],
)
def test_a_class_with_under_ten_patients_is_not_offered_on_its_own(task, counts, names):
    calibration = unvalidated(task, *counts)
    assert [answer.name for answer in calibration.answers if answer.offered] == names
    outputs = cohort(task, 5)[2]
    assert calibration.calls(task, outputs).scores == pytest.approx(
        chances(task, outputs) @ calibration.members(task).T
    )


def test_a_model_with_too_few_patients_to_offer_anything_is_always_inconclusive():
    assert unvalidated(TUMOR, 9, 100).calls(TUMOR, np.array([[9.0, 0], [0, 9]])).inconclusive.all()
    assert unvalidated(CHEST, *[9] * 14).calls(CHEST, np.full((1, 14), -9.0)).inconclusive.all()


def test_a_finding_with_under_ten_patients_is_never_called():
    calls = unvalidated(CHEST, *[10] * 13, 9).calls(CHEST, np.full((1, 14), 9.0))
    assert (calls.present[0].tolist(), calls.doubtful.any()) == ([True] * 13 + [False], False)


@pytest.mark.parametrize("wrong", [{"scale": 0}, {"shift": np.nan}, {"threshold": 2}, {"doubt": 0.9}, {"other": 1}])
def test_an_answer_that_makes_no_sense_is_refused(wrong):
    with pytest.raises(ValidationError):
        Answer(labels=("tumor",), **wrong)


def test_a_calibration_fits_only_its_own_task():
    calibration = Calibration.model_validate_json(Calibration.identity(TUMOR).model_dump_json())
    assert [name for name, task in TASKS.items() if calibration.fits(task)] == ["brain-tumor"]
    with pytest.raises(ValueError, match="not one for tumor-type"):
        calibration.calls(TYPES, np.zeros((1, 4)))
