import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from federation.mailbox import Letter
from federation.refusals import Refusal
from federation.roll_call import Incomplete
from federation.secure_sum import steps
from federation.wire import buffer_of, decode, encode, pack
from tests.federation.faults import STEPS, FaultyMailbox
from tests.federation.sums import Federation


@pytest.fixture
def four(tmp_path):
    return Federation(tmp_path, 4)


@given(st.integers(1, 6), st.sampled_from([1e-3, 1.0, 1e9]))
def test_the_masked_sum_equals_the_plain_one(tmp_path_factory, sites, scale):
    Federation(tmp_path_factory.mktemp("sum"), sites, scale=scale).assert_sums(range(2, sites + 2))


def test_what_a_site_sends_looks_random_and_differs_each_time(four):
    four.vectors[2][:] = 0
    sent = []
    for _ in range(2):
        four.sum()
        sent.append(np.frombuffer(buffer_of(four.replies[2, "contribute"]), np.uint64))
    assert (sent[0] != sent[1]).all()
    assert np.unpackbits(sent[0].view(np.uint8)).mean() == pytest.approx(0.5, abs=0.02)


def test_a_site_keeps_no_secret_of_a_finished_sum(four):
    four.sum()
    assert "seed" not in four.contexts[2].state["secure-sum"]["json"]


@pytest.mark.parametrize("stage", STEPS)
@pytest.mark.parametrize("lost", [2, 4])
def test_a_site_may_drop_out_at_any_step_and_join_the_next_sum(four, stage, lost):
    four.drop(lost, stage)
    contributed = stage in ("confirm", "reveal")
    four.assert_sums([node for node in (2, 3, 4, 5) if contributed or node != lost])

    four.mailbox = FaultyMailbox(four.mailbox.everyone)
    four.next_round()
    four.assert_sums([2, 3, 4, 5])


def test_several_sites_may_drop_out_at_different_steps(tmp_path):
    nine = Federation(tmp_path, 9)
    nine.mailbox.hook = lambda node, request, step: step.step == {2: "deal", 5: "contribute", 9: "contribute"}.get(node)
    nine.assert_sums([3, 4, 6, 7, 8, 10])


@pytest.mark.parametrize("stage", STEPS)
@pytest.mark.parametrize("sites", [2, 4])
def test_there_is_no_sum_below_the_threshold(tmp_path, sites, stage):
    federation = Federation(tmp_path, sites)
    federation.mailbox.hook = lambda node, request, step: node < 2 + sites // 2 and step.step == stage
    with pytest.raises(Incomplete, match="Site 1"):
        federation.sum()


@pytest.mark.parametrize("value", [np.nan, np.inf, 2e10, -2e10])
def test_a_value_out_of_range_is_refused_and_never_clipped(four, value):
    four.vectors[3][7] = value
    four.assert_sums([2, 4, 5])
    assert four.watcher.refusals == [(3, Refusal.OUT_OF_RANGE)]


@pytest.mark.parametrize("stage", STEPS)
@pytest.mark.parametrize(
    "spoil", [lambda reply: b"\xff" * 9, lambda reply: b"", lambda reply: reply.replace(b"{", b"[")]
)
def test_an_unreadable_reply_counts_as_a_dropout(four, stage, spoil):
    honest = four.mailbox.sites[3]

    def spoiled(request):
        reply = honest(request)
        return Letter(spoil(reply.envelope)) if (3, stage) in four.replies else reply

    four.mailbox.sites[3] = spoiled
    four.assert_sums([2, 3, 4, 5] if stage in ("confirm", "reveal") else [2, 4, 5])
    assert four.watcher.refusals == [(3, Refusal.UNREADABLE_REPLY)]


def test_a_wrong_share_never_gives_a_wrong_sum(four):
    honest = four.mailbox.sites[2]

    def wrong(request):
        reply = decode(honest(request))
        if (2, "reveal") in four.replies:
            reply.content = pack(steps.Revealed(shares=dict.fromkeys(four.plan.keys, "0" * 32)))
        return encode(reply)

    four.mailbox.sites[2] = wrong
    four.assert_sums([2, 3, 4, 5])


def test_thirty_two_sites_make_a_sum(tmp_path):
    many = Federation(tmp_path, 32)
    many.drop(9, "contribute")
    many.assert_sums([node for node in range(2, 34) if node != 9])


def test_a_site_that_only_evaluates_is_in_no_training_sum_and_counts_for_no_threshold(tmp_path):
    six = Federation(tmp_path, 6, evaluators=(2, 3))
    six.drop(7, "contribute")
    six.assert_sums([4, 5, 6])
    assert not any(node < 4 for node, _ in six.requests)


def test_a_sum_that_is_asked_for_again_is_asked_of_the_same_sites(four):
    four.drop(5, "contribute")
    four.assert_sums([2, 3, 4])
    four.mailbox = FaultyMailbox(four.mailbox.everyone)
    four.assert_sums([2, 3, 4])
    del four.mailbox.sites[2]
    with pytest.raises(Incomplete, match="Waiting for Site 1"):
        four.sum()


def test_a_sum_that_too_few_sites_helped_to_unmask_can_be_made_without_them(tmp_path):
    five = Federation(tmp_path, 5)
    five.mailbox.hook = lambda node, request, step: node > 2 and step.step == "reveal"
    with pytest.raises(Incomplete):
        five.sum()
    five.mailbox = FaultyMailbox({node: five.mailbox.everyone[node] for node in (2, 3, 4, 5)})
    five.assert_sums([3, 4, 5])
