import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from inference.evaluation.figures import evaluate
from inference.evaluation.fitting import fit_calibration
from inference.evaluation.tally import Tally, is_better, metric_name
from inference.tasks import TASKS
from tests.inference.evaluation.cohorts import census, cohort, example

TUMOR, CHEST, AGE = TASKS["brain-tumor"], TASKS["chest-xray"], TASKS["brain-age"]


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_sites_add_up_to_the_pooled_tally_in_fixed_point(task):
    examples, _, outputs = cohort(task, 60)
    examples, outputs = [one for one in examples for _ in range(3)], outputs.repeat(3, axis=0)
    sites = [Tally.of(task, examples[part], outputs[part]) for part in (slice(0), slice(0, 33), slice(33, None))]
    summed = Tally.from_vector(task, sum(np.rint(site.vector() * 2**26) for site in sites) / 2**26)
    pooled = Tally.of(task, examples, outputs)
    assert summed.vector().shape == (Tally.size(task),)
    assert Tally.size(task) < 60_000
    np.testing.assert_allclose(summed.vector(), pooled.vector(), atol=1e-7)
    np.testing.assert_allclose((sites[1] + sites[2]).vector(), pooled.vector(), atol=1e-9)
    assert (summed.patients, summed.metric) == (60, pytest.approx(pooled.metric))


@given(st.integers(0, 999), st.sampled_from([0.3, 1, 10, 40]), st.floats(0.3, 2.5))
def test_auroc_from_bins_is_close_to_the_exact_one_however_sure_the_model(seed, sureness, signal):
    examples, truth, outputs = cohort(TUMOR, 100, seed, signal)
    exact = roc_auc_score(truth[:, 0], outputs[:, 0] - outputs[:, 1])
    assert Tally.of(TUMOR, examples, outputs * sureness).metric == pytest.approx(exact, abs=0.002)


@pytest.mark.parametrize("sureness", [0.2, 1, 40])
def test_rare_findings_are_resolved_too(sureness):
    examples, truth, outputs = cohort(CHEST, 2000, signal=1)
    figures = evaluate(CHEST, Tally.of(CHEST, examples, outputs * sureness))
    exact = roc_auc_score(truth, outputs, average=None)
    assert [one.auroc.value for one in figures.labels] == pytest.approx(exact, abs=0.002)


@pytest.mark.parametrize("task", [TUMOR, CHEST, AGE], ids=lambda task: task.name)
def test_no_patients_give_no_figures(task):
    tally = Tally.of(task, [], np.empty((0, len(task.labels))))
    assert (tally.patients, tally.loss, tally.metric, evaluate(task, tally).headline) == (0, None, None, None)


def test_patients_of_one_class_give_a_loss_and_no_auroc():
    tally = Tally.of(TUMOR, [example("a", "tumor")], np.zeros((1, 2)))
    assert (tally.loss, tally.metric) == (pytest.approx(np.log(2)), None)


def test_a_lower_error_and_a_higher_auroc_are_better():
    assert (metric_name(AGE), metric_name(TUMOR)) == ("MAE", "AUROC")
    pairs = [(0.9, 0.8), (0.8, 0.9), (0.8, 0.8), (0.1, None), (None, 0.1), (None, None)]
    assert [is_better(TUMOR, *pair) for pair in pairs] == [True, False, False, True, False, False]
    assert [is_better(AGE, *pair) for pair in pairs] == [False, True, False, True, False, False]


def test_outputs_that_are_not_finite_are_an_error():
    with pytest.raises(ValueError, match="finite"):
        Tally.of(TUMOR, [example("a", "tumor")], np.array([[np.nan, 0]]))


def test_sums_with_added_noise_still_give_figures_and_a_calibration():
    examples, _, outputs = cohort(TUMOR, 3000, signal=1)
    clean = Tally.of(TUMOR, examples, outputs)
    noisy = Tally.from_vector(TUMOR, clean.vector() + np.random.default_rng(0).normal(0, 1, Tally.size(TUMOR)))
    assert evaluate(TUMOR, noisy).auroc.value == pytest.approx(clean.metric, abs=0.03)
    assert fit_calibration(TUMOR, noisy, census(TUMOR, 50, 50)).answers[0].scale == pytest.approx(1, abs=0.5)
