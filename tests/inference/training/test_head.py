import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.linear_model import RidgeCV
from sklearn.metrics import log_loss

from inference.tasks import TASKS
from inference.training.head import HeadSums, allowed_dimensions, projection, solve_head, solve_step

FEATURES = 40


def cohort(seed, patients, classes, separation=3.0):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=patients)
    features = 2 + random.normal(size=(patients, FEATURES)) + separation * np.eye(FEATURES)[labels]
    return features, np.eye(classes)[labels]


def sums_of(features, targets, dimensions, shares=None):
    shares = np.ones(len(features)) if shares is None else shares
    return HeadSums.of(features @ projection(FEATURES, dimensions), targets, shares, np.zeros_like(targets))


def fit(features, targets, multi_label=False):
    sums = sums_of(features, targets, allowed_dimensions(len(features), FEATURES))
    weight, bias = solve_head(sums, FEATURES, multi_label=multi_label)
    return lambda rows: expit(rows @ weight.T + bias) if multi_label else softmax(rows @ weight.T + bias, axis=1)


@given(st.integers(0, 99), st.integers(10, 300), st.integers(2, 4), st.booleans(), st.booleans(), st.data())
def test_the_federated_head_equals_the_pooled_one_for_any_split(seed, patients, classes, multi_label, skewed, data):
    features, targets = cohort(seed, patients, classes)
    order = np.argsort(targets.argmax(1)) if skewed else np.arange(patients)
    sites = np.split(order, sorted(data.draw(st.lists(st.integers(0, patients), max_size=7))))
    dimensions = allowed_dimensions(patients, FEATURES)

    # Rounded more coarsely than a masked sum's fixed point.
    total = sum(sums_of(features[rows], targets[rows], dimensions).vector().round(7) for rows in sites)
    federated = solve_head(HeadSums.from_vector(total, dimensions, classes), FEATURES, multi_label=multi_label)
    pooled = solve_head(sums_of(features, targets, dimensions), FEATURES, multi_label=multi_label)

    assert len(total) == HeadSums.size(dimensions, classes)
    for ours, theirs in zip(federated, pooled, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4)


@pytest.mark.parametrize(("classes", "multi_label"), [(2, False), (4, False), (2, True)])
def test_probabilities_come_close_to_the_true_ones(classes, multi_label):
    score = fit(*cohort(0, 2000, classes, separation=1.5), multi_label)
    features, _ = cohort(1, 4000, classes, separation=1.5)
    truth = softmax(1.5 * features[:, :classes], axis=1)
    assert np.abs(score(features) - truth).mean() < 0.05


@pytest.mark.parametrize("patients", [10, 40, 200])
def test_a_head_fitted_to_noise_stays_near_the_prevalence(patients):
    features, targets = cohort(999, 500, 2, separation=0)
    losses = [log_loss(targets, fit(*cohort(seed, patients, 2, separation=0))(features)) for seed in range(20)]
    assert np.mean(losses) < np.log(2) + 0.1


def test_a_tiny_cohort_that_separates_perfectly_gives_no_certainty():
    features, targets = cohort(0, 12, 2, separation=100)
    scores = fit(features, targets)(features)
    assert (scores.argmax(1) == targets.argmax(1)).all()
    assert scores.max() < 0.97


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("present", [1, 2])
def test_a_class_without_examples_gets_a_small_score(multi_label, present):
    features, targets = cohort(0, 60, present)
    scores = fit(features, np.pad(targets, ((0, 0), (0, 1))), multi_label)(features)
    assert np.isfinite(scores).all()
    assert scores[:, -1].max() < 0.03


def test_identical_studies_with_different_labels_give_the_prevalence():
    features, targets = np.ones((20, FEATURES)), np.eye(2)[[0, 1] * 10]
    np.testing.assert_allclose(fit(features, targets)(features), 0.5)


def test_copies_of_a_patients_study_change_nothing():
    features, targets = cohort(0, 50, 2)
    copies = np.r_[np.arange(50), [0] * 9]
    shares = np.where(copies == 0, 0.1, 1)
    np.testing.assert_allclose(
        sums_of(features[copies], targets[copies], 20, shares).vector(), sums_of(features, targets, 20).vector()
    )


def test_the_projection_is_orthonormal_and_keeps_two_rows_a_dimension():
    assert [allowed_dimensions(rows, 768) for rows in (1, 39, 1536, 10**5)] == [0, 19, 768, 768]
    basis = projection(768, 19)
    np.testing.assert_allclose(basis.T @ basis, np.eye(19), atol=1e-12)


def test_the_step_from_an_empty_age_model_is_scikit_learns_ridge_regression():
    random = np.random.default_rng(0)
    features = random.normal(size=(400, FEATURES))
    ages = 50 + features @ random.normal(0, 2, (FEATURES, 1)) + random.normal(0, 8, (400, 1))
    weight, bias = solve_step(sums_of(features, ages, FEATURES), FEATURES, TASKS["brain-age"])
    reference = RidgeCV(np.logspace(-1, 4, 50)).fit(features, ages[:, 0])
    assert np.abs((features @ weight.T + bias)[:, 0] - reference.predict(features)).mean() < 0.2


def stepped(weight, features, targets):
    """A head after a step on these patients."""
    said = softmax(features @ weight.T, axis=1)
    dimensions = allowed_dimensions(len(features), FEATURES)
    sums = HeadSums.of(
        features @ projection(FEATURES, dimensions), targets - said, np.ones(len(said)), said * (1 - said)
    )
    change, bias = solve_step(sums, FEATURES, TASKS["phantom"])
    return lambda rows: softmax(rows @ (weight + change).T + bias, axis=1)


def test_a_few_patients_leave_a_good_head_better_than_one_that_starts_over():
    best, (features, targets) = 1.5 * np.eye(2, FEATURES), cohort(999, 2000, 2, separation=1.5)
    few = [cohort(seed, 30, 2, separation=1.5) for seed in range(20)]
    built_on = np.mean([log_loss(targets, stepped(best, *own)(features)) for own in few])
    started_over = np.mean([log_loss(targets, fit(*own)(features)) for own in few])
    assert built_on < log_loss(targets, softmax(features @ best.T, axis=1)) + 0.06 < started_over


def test_a_step_moves_a_head_that_was_wrong_towards_the_truth():
    wrong, (features, targets) = -0.5 * np.eye(2, FEATURES), cohort(999, 2000, 2)
    scores = stepped(wrong, *cohort(0, 500, 2))(features)
    assert log_loss(targets, scores) < 0.6 * log_loss(targets, softmax(features @ wrong.T, axis=1))
