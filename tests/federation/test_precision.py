"""A hidden mean against the plain one."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from federation.plans import Aggregation
from federation.refusals import Refusal
from federation.wire import buffer_of
from tests.federation.sums import COUNTER, LARGE, TENSORS, VARIANCES, small_model, training  # noqa: F401

pytestmark = pytest.mark.usefixtures("small_model")
both_modes = pytest.mark.parametrize("mode", Aggregation)


def assert_agrees(federation, cohort):
    """From weights of zero, where the tolerance is least."""
    total, ends = federation.sum(), np.cumsum(TENSORS)[:-1]
    assert (total.cohort, total.weight) == (tuple(cohort), sum(federation.patients[node] for node in cohort))
    for hidden, plain in zip(np.split(total.mean, ends), np.split(federation.plain_mean(cohort), ends), strict=True):
        np.testing.assert_allclose(hidden, plain, rtol=0, atol=1e-6 * max(1, np.abs(plain).max()))


def is_narrow(federation):
    return not federation.sent(3, "advertise").wide


@given(
    st.lists(st.sampled_from([20, 300_000]) | st.integers(20, 300_000), min_size=2, max_size=6),
    st.sampled_from([1e-4, 1, 15, 1e3, 1e6]),
    st.integers(0, 99),
)
@example([300_000] + [20] * 15, 1, 0)
def test_the_masked_mean_equals_the_plain_one(tmp_path_factory, sites, scale, seed):
    federation = training(tmp_path_factory.mktemp("sum"), sites, seed)
    for update in federation.updates.values():
        update[LARGE] *= scale
    assert_agrees(federation, federation.patients)
    assert is_narrow(federation) or scale > 1


def test_an_update_takes_32_bits_a_value_though_variances_and_counters_move_by_thousands(tmp_path):
    four = training(tmp_path, [20, 300_000, 5000, 700])
    assert_agrees(four, [2, 3, 4, 5])
    assert four.updates[3][VARIANCES].max() > 8000
    assert four.updates[3][COUNTER] > 400_000
    assert len(buffer_of(four.replies[3, "contribute"])) < 4.02 * sum(TENSORS)


@pytest.mark.parametrize("value", [7.99, -7.99, 8.0, -8.0, 1.6e7, -1.6e7])
def test_no_sum_wraps_when_every_site_is_at_the_end_of_the_range(tmp_path, value):
    four = training(tmp_path, [32] * 4)
    for update in four.updates.values():
        update[LARGE] = value
    assert_agrees(four, [2, 3, 4, 5])
    assert is_narrow(four) == (abs(value) < 8)


@both_modes
def test_a_change_too_large_for_32_bits_is_added_in_64_without_training_again(tmp_path, mode):
    four = training(tmp_path, 4, aggregation=mode)
    four.updates[3][5] = 5000
    assert_agrees(four, [2, 3, 4, 5])
    assert (is_narrow(four), four.trainings, four.watcher.refusals) == (False, [2, 3, 4, 5], [])


@both_modes
@pytest.mark.parametrize("lost", [2, 5])
def test_the_mean_is_as_precise_when_a_site_drops_out_after_the_scale_was_set(tmp_path, mode, lost):
    four = training(tmp_path, [300_000, 20, 20, 20], aggregation=mode)
    four.drop(lost, "contribute")
    assert_agrees(four, [node for node in (2, 3, 4, 5) if node != lost])
    assert (is_narrow(four), len(four.trainings)) == (lost == 5, 3)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e9])
@pytest.mark.parametrize("place", [LARGE, VARIANCES])
def test_an_update_that_is_not_finite_or_fits_no_word_is_refused_and_never_clipped(tmp_path, value, place):
    four = training(tmp_path, 4)
    four.updates[2][place.start + 7] = value
    assert_agrees(four, [3, 4, 5])
    assert four.watcher.refusals == [(2, Refusal.OUT_OF_RANGE)]


def test_a_site_with_no_training_patients_weighs_nothing(tmp_path):
    assert_agrees(training(tmp_path, [0, 20, 0]), [2, 3, 4])
    total = training(tmp_path, [0, 0, 0]).sum()
    assert total.weight == 0
    assert not total.mean.any()
