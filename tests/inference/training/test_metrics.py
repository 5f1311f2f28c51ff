import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from inference.training.metrics import Tally


@given(st.integers(0, 999), st.integers(0, 300))
def test_summed_tallies_give_the_pooled_figures(seed, cut):
    random = np.random.default_rng(seed)
    targets = (random.random((300, 3)) < [0.5, 0.2, 0.1]).astype(float)
    scores = expit(random.normal(targets - 3))
    losses, shares = random.random(300), 1 / random.integers(1, 4, 300)
    parts = [Tally.of(scores[s], targets[s], losses[s], shares[s]).vector() for s in (np.s_[:cut], np.s_[cut:])]

    total = Tally.from_vector(sum(parts))

    assert len(total.vector()) == Tally.size(3)
    assert total.loss == pytest.approx(np.average(losses, weights=shares))
    assert total.metric == pytest.approx(roc_auc_score(targets, scores, sample_weight=shares), abs=0.005)


def test_patients_of_one_class_have_a_loss_but_no_metric():
    tally = Tally.of(np.array([[0.0, 1.0]] * 3), np.array([[0.0, 1.0]] * 3), np.ones(3), np.ones(3))
    assert (tally.loss, tally.metric) == (1, None)


def test_no_patients_have_neither():
    tally = Tally.from_vector(np.zeros(Tally.size(2)))
    assert (tally.loss, tally.metric) == (None, None)


def test_accuracy_cuts_at_one_half_and_counts_each_patient_once():
    scores, targets = np.array([[0.51], [0.49], [0.49], [0.9]]), np.array([[1.0], [0], [1], [0]])
    assert Tally.of(scores, targets, np.zeros(4), np.array([1, 1, 0.5, 0.5])).accuracy == pytest.approx(2 / 3)
