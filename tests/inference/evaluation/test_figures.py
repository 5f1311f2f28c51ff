from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from inference.evaluation import intervals
from inference.evaluation.figures import Evaluation, evaluate
from inference.evaluation.tally import Tally
from inference.tasks import TASKS
from tests.inference.evaluation.cohorts import chances, cohort, example, fitted

TUMOR, CHEST, AGE = TASKS["brain-tumor"], TASKS["chest-xray"], TASKS["brain-age"]
SEEDS = st.integers(0, 999)


def revisited(task, seed, **how):
    """A cohort in which some patients have several studies, and each study's share."""
    examples, truth, outputs = cohort(task, 200, seed, signal=1, **how)
    patients = np.random.default_rng(seed).integers(0, 120, len(examples))
    examples = [replace(one, patient=str(patient)) for one, patient in zip(examples, patients, strict=True)]
    return examples, truth, outputs, 1 / np.bincount(patients)[patients]


def close(value):
    return pytest.approx(value, abs=1e-4)


@given(SEEDS, st.sampled_from(["brain-tumor", "alzheimer", "tumor-type"]))
def test_classes_agree_with_scikit_learn(seed, name):
    task = TASKS[name]
    examples, truth, outputs, shares = revisited(task, seed)
    ours = evaluate(task, Tally.of(task, examples, outputs))
    true, said, weighted = truth.argmax(axis=1), outputs.argmax(axis=1), {"sample_weight": shares}
    average = {"average": "macro"} if len(task.labels) > 2 else {"pos_label": 0, "average": "binary"}
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(true, said, **average, **weighted)
    assert ours.patients == len({one.patient for one in examples})
    assert ours.accuracy.value == close(metrics.accuracy_score(true, said, **weighted))
    assert ours.balanced_accuracy.value == close(metrics.balanced_accuracy_score(true, said, **weighted))
    assert [ours.precision.value, ours.sensitivity.value, ours.f1.value] == close([precision, recall, f1])
    assert ours.loss == close(metrics.log_loss(true, chances(task, outputs), **weighted))
    assert np.array(ours.confusion) == close(metrics.confusion_matrix(true, said, **weighted))
    for at, one in enumerate(ours.labels):
        assert one.specificity.value == close(metrics.recall_score(true != at, said != at, **weighted))
        exact = metrics.roc_auc_score(truth[:, at], chances(task, outputs)[:, at], **weighted)
        assert one.auroc.value == pytest.approx(exact, abs=0.002)
        assert (one.roc[0], one.roc[-1], len(one.roc) <= 40) == ((0, 0), (1, 1), True)
        assert metrics.auc(*zip(*one.roc, strict=True)) == pytest.approx(exact, abs=0.01)


@settings(max_examples=8)
@given(SEEDS)
def test_findings_agree_with_scikit_learn(seed):
    examples, truth, outputs, shares = revisited(CHEST, seed, priors=[0.3] * 14)
    ours = evaluate(CHEST, Tally.of(CHEST, examples, outputs))
    said, weighted = outputs >= 0, {"sample_weight": shares}
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(truth, said, average="macro", **weighted)
    specificity = metrics.recall_score(~truth, ~said, average="macro", **weighted)
    assert [ours.precision.value, ours.sensitivity.value, ours.f1.value] == close([precision, recall, f1])
    assert [ours.specificity.value, ours.balanced_accuracy.value] == close([specificity, (recall + specificity) / 2])
    assert ours.accuracy.value == close(1 - metrics.hamming_loss(truth, said, **weighted))
    assert ours.auroc.value == pytest.approx(metrics.roc_auc_score(truth, outputs, **weighted), abs=0.002)
    tables = metrics.multilabel_confusion_matrix(truth, said, **weighted)
    assert np.array([one.confusion for one in ours.labels]) == close(tables)


@given(SEEDS)
def test_the_calibration_curve_agrees_with_scikit_learn(seed):
    examples, truth, outputs = cohort(TUMOR, 200, seed, signal=1)
    ours = evaluate(TUMOR, Tally.of(TUMOR, examples, outputs))
    observed, stated = calibration_curve(truth[:, 0], chances(TUMOR, outputs)[:, 0], n_bins=10)
    assert [point.stated for point in ours.calibration_curve] == close(stated)
    assert [point.observed for point in ours.calibration_curve] == close(observed)
    shares = [point.share for point in ours.calibration_curve]
    assert ours.calibration_error == close(np.abs(observed - stated) @ shares)


@given(SEEDS)
def test_age_agrees_with_scikit_learn_and_scipy(seed):
    examples = cohort(AGE, 50, seed)[0]
    ages = np.array([one.age for one in examples])
    years = ages + np.random.default_rng(seed).normal(2, 7, 50)
    ours = evaluate(AGE, Tally.of(AGE, examples, years[:, None]))
    assert ours.mae.value == close(metrics.mean_absolute_error(ages, years))
    assert (ours.bias.low, ours.bias.high) == close(stats.ttest_1samp(years - ages, 0).confidence_interval())
    assert ours.by_sex[0].mae.value == close(metrics.mean_absolute_error(ages[::2], years[::2]))


@given(st.integers(1, 500), st.floats(0, 1))
def test_a_proportion_has_wilsons_interval(patients, share):
    hits = round(share * patients)
    ours = intervals.proportion(hits, patients)
    assert (ours.low, ours.high) == close(stats.binomtest(hits, patients).proportion_ci(method="wilson"))


def test_intervals_hold_the_truth_about_95_times_in_100():
    truths = {"auroc": stats.norm.cdf(1), "balanced_accuracy": stats.norm.cdf(0.5**0.5), "f1": stats.norm.cdf(0.5**0.5)}
    cohorts = (cohort(TUMOR, 80, seed, signal=1) for seed in range(200))
    samples = [evaluate(TUMOR, Tally.of(TUMOR, examples, outputs)) for examples, _, outputs in cohorts]
    for name, truth in truths.items():
        assert 0.92 <= np.mean([getattr(one, name).low <= truth <= getattr(one, name).high for one in samples]) <= 0.99


def test_a_perfect_score_on_few_patients_keeps_a_wide_interval():
    examples, truth, _ = cohort(TUMOR, 12)
    ours = evaluate(TUMOR, Tally.of(TUMOR, examples, truth * 9.0))
    assert (ours.auroc.value, ours.accuracy.value) == (1, 1)
    assert max(ours.auroc.low, ours.accuracy.low) < 0.8


def test_groups_show_only_where_known_and_not_tiny():
    women = [example(at, "tumor", sex="F", age=65) for at in range(10)]
    men = [example(f"man {at}", "no_tumor", sex="M", age=80) for at in range(9)]
    unknown = [example(f"unknown {at}", "no_tumor") for at in range(20)]
    ours = evaluate(TUMOR, Tally.of(TUMOR, women + men + unknown, np.tile([1.0, 0], (39, 1))))
    shown = [(group.name, group.patients, group.accuracy.value) for group in ours.by_sex + ours.by_age]
    assert shown == [("F", 10, 1), ("60 to 74", 10, 1)]
    assert Evaluation.model_validate_json(ours.model_dump_json()) == ours


def test_a_groups_auroc_is_that_of_its_patients():
    examples, truth, outputs = cohort(TUMOR, 400, signal=1)
    women = evaluate(TUMOR, Tally.of(TUMOR, examples, outputs)).by_sex[0]
    exact = metrics.roc_auc_score(truth[::2, 0], chances(TUMOR, outputs)[::2, 0])
    assert women.auroc.value == pytest.approx(exact, abs=0.005)


def test_the_inconclusive_rate_and_the_accuracy_on_the_rest_are_those_of_the_calls():
    calibration = fitted(TUMOR, 200, signal=1.5)
    examples, truth, outputs = cohort(TUMOR, 500, seed=1, signal=1.5)
    ours = evaluate(TUMOR, Tally.of(TUMOR, examples, outputs, calibration))
    calls = calibration.calls(TUMOR, outputs)
    assert ours.inconclusive.value == close(calls.inconclusive.mean())
    assert ours.conclusive_accuracy.value == close((calls.present == truth).all(axis=1)[~calls.inconclusive].mean())


def test_a_class_that_is_never_answered_lowers_the_mean_precision():
    task = TASKS["alzheimer"]
    examples, truth, outputs = cohort(task, 90)
    outputs[:, 2] = -99
    exact = metrics.precision_score(truth.argmax(axis=1), outputs.argmax(axis=1), average="macro", zero_division=0)
    assert evaluate(task, Tally.of(task, examples, outputs)).precision.value == close(exact)
