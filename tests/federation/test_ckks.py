"""Updates added under CKKS."""

import numpy as np
import pytest

from federation.buffers import spooled
from federation.ckks import ciphertexts
from federation.plans import Aggregation
from federation.refusals import Refusal
from federation.roll_call import Incomplete
from federation.secure_sum.state import State
from federation.wire import buffer_of
from tests.federation.faults import STEPS, Stopped
from tests.federation.sums import TENSORS, hide_the_giant_from_the_first, small_model, training  # noqa: F401

pytestmark = pytest.mark.usefixtures("small_model")


@pytest.fixture
def four(tmp_path):
    return training(tmp_path, [20, 300_000, 5000, 700], aggregation=Aggregation.ENCRYPTED)


def until_decrypting(federation):
    """The coordinator's honest request, which no site has seen, and each site's ciphertexts."""
    asked = []

    def hook(node, request, step):
        if step.step == "decrypt":
            asked.append(step)
            raise Stopped

    federation.mailbox.hook = hook
    with pytest.raises(Stopped):
        federation.sum()
    start = federation.sent(2, "advertise").packing(federation.plan).statistics_bytes
    return asked[0], {node: buffer_of(federation.replies[node, "contribute"])[start:] for node in federation.keys}


def added(*updates):
    return spooled(ciphertexts.add(updates))


def test_the_encrypted_mean_is_the_masked_one_to_the_last_bit(four, tmp_path):
    total = four.sum()
    np.testing.assert_array_equal(total.mean, training(tmp_path, four.patients.values()).sum().mean)
    assert total.weight == 305_720
    assert len(buffer_of(four.replies[2, "contribute"])) > 32 * sum(TENSORS)


@pytest.mark.parametrize("stage", [*STEPS, "decrypt"])
def test_the_site_whose_key_is_used_may_drop_out_at_any_step(four, stage):
    four.drop(2, stage)
    total = four.sum()
    assert total.cohort == ((3, 4, 5) if stage in STEPS[:3] else (2, 3, 4, 5))
    np.testing.assert_allclose(total.mean, four.plain_mean(total.cohort), rtol=2e-7, atol=1e-7)


def test_the_coordinator_never_holds_the_secret_key(four):
    step, updates = until_decrypting(four)
    sums = [State.load(context).current for context in four.contexts.values()]
    (key,) = {one.group.secret_key(one.sealed_key) for one in sums}
    four.send(2, step, added(*updates.values()))

    seen = b"".join(letter.envelope + letter.values.tobytes() for letter in four.requests.values())
    for reply in four.replies.values():
        seen += reply["wardround"]["body"].encode() + buffer_of(reply).tobytes()
    assert sums[0].sealed_key.encode() in seen
    for secret in (key[1000:1016], key[-1016:-1000], sums[0].group_seed):
        assert secret not in seen
        assert secret.hex().encode() not in seen
    with pytest.raises(ValueError, match="secret_key"):
        next(ciphertexts._vectors(ciphertexts.keyless_context(), updates[2])).decrypt()


def test_each_sum_has_a_key_of_its_own_which_no_site_keeps(four):
    keys = set()
    for _ in range(2):
        four.sum()
        keys.add(four.sent(2, "contribute").key)
        assert not any(State.load(context).current for context in four.contexts.values())
    assert len(keys) == 2


def test_a_site_decrypts_nothing_but_the_sum_of_the_whole_cohort(four):
    step, updates = until_decrypting(four)
    three = [updates[node] for node in (2, 3, 4)]
    tags_of_three = step.model_copy(update={"tags": {node: step.tags[node] for node in (2, 3, 4)}})
    replies = [
        four.send(2, step, updates[3]),
        four.send(3, step, added(*three)),
        four.send(4, tags_of_three, added(*three)),
        four.send(5, step, added(*updates.values(), updates[3])),
    ]
    assert [reply.error.reason for reply in replies] == [Refusal.NOT_THE_SUM] * 4


def test_a_site_decrypts_once_even_if_it_refused(four):
    step, updates = until_decrypting(four)
    total = added(*updates.values())
    assert four.send(2, step, total).has_content()
    assert four.send(3, step, np.full_like(total, 255)).error.reason == Refusal.MALFORMED
    assert [four.send(node, step, total).error.reason for node in (2, 3)] == [Refusal.OUT_OF_TURN] * 2


def test_a_site_decrypts_only_what_a_threshold_of_sites_has_confirmed(four):
    step, updates = until_decrypting(four)
    few = step.model_copy(update={"confirmations": {node: step.confirmations[node] for node in (2, 3)}})
    assert four.send(2, few, added(*updates.values())).error.reason == Refusal.TOO_FEW_SITES


def test_a_decryption_holds_none_of_the_noise_that_would_give_the_key_away(four):
    released = []
    for _ in range(2):  # with another key and other noise
        four.sum()
        released.append(buffer_of(four.replies[2, "decrypt"]))
    np.testing.assert_array_equal(*released)


def test_a_sum_that_one_site_decrypted_in_secret_is_not_given_again_without_that_site(four):
    step, updates = until_decrypting(four)
    assert four.send(2, step, added(*updates.values())).has_content()
    del four.mailbox.sites[2]
    with pytest.raises(Incomplete, match="Waiting for Site 1"):
        four.sum()


def test_the_largest_sum_of_the_most_sites_neither_wraps_nor_blurs():
    key, numbers = ciphertexts.new_secret_key(), np.full(ciphertexts.SLOTS, 2**32 - 1, np.uint32)
    updates = spooled(ciphertexts.encrypt(key, np.tile(numbers, ciphertexts.MOST_SITES)))
    (total,) = ciphertexts.decrypt(key, added(*np.split(updates, ciphertexts.MOST_SITES)))
    np.testing.assert_allclose(total, ciphertexts.MOST_SITES * (2**32 - 1), rtol=0, atol=0.25)


def test_updates_on_different_scales_are_not_decrypted(tmp_path):
    five = training(tmp_path, [20, 20, 20, 20, 300_000], aggregation=Aggregation.ENCRYPTED)
    hide_the_giant_from_the_first(five)
    with pytest.raises(Incomplete, match="No site decrypted"):
        five.sum()
    assert {reason for _, reason in five.watcher.refusals} == {Refusal.NOT_THE_SUM}
