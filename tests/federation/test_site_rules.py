"""What a site holds to when the coordinator breaks the protocol."""

from contextlib import suppress

import numpy as np
import pytest

from federation.buffers import digest
from federation.keys import SigningKey
from federation.questions import Topic
from federation.refusals import Refusal
from federation.roll_call import Incomplete
from federation.secure_sum import masks, steps
from federation.wire import body_of, buffer_of, decode
from tests.federation.faults import STEPS
from tests.federation.sums import WEIGHTS, Federation, hide_the_giant_from_the_first, small_model, training  # noqa: F401


@pytest.fixture
def four(tmp_path):
    return Federation(tmp_path, 4)


@pytest.fixture
def heedless(monkeypatch):
    """The coordinator asks on, whatever cohort the sites say that they are bound to."""
    monkeypatch.setattr("federation.secure_sum.coordinator._Sum._willing", lambda self, adverts: adverts)


@pytest.mark.parametrize("stage", STEPS[1:])
def test_no_step_is_taken_twice(four, stage):
    honest, repeats = four.mailbox.sites[2], []

    def twice(request):
        reply = honest(request)
        if request == four.requests.get((2, stage)):
            repeats.append(decode(honest(request)).error.reason)
        return reply

    four.mailbox.sites[2] = twice
    four.assert_sums([2, 3, 4, 5])
    assert repeats == [Refusal.OUT_OF_TURN]


@pytest.mark.parametrize("change", [{"plan": "another"}, {"round": 4}, {"dimensions": 5}, {"topic": Topic.HEAD}])
def test_a_question_outside_the_plan_is_refused(four, change):
    four.change(steps.Advertise, question=lambda node, step: step.question.model_copy(update=change))
    four.assert_refused(Refusal.OUTSIDE_PLAN)


def test_weights_that_the_sites_did_not_sign_for_are_refused(four):
    four.assert_refused(Refusal.OUTSIDE_PLAN, weights=WEIGHTS * 2)


@pytest.mark.parametrize("posing_as", [5, 6])
def test_keys_that_no_roster_member_signed_are_refused(four, tmp_path, posing_as):
    keys = steps.Keys(channel="1" * 64, pair="2" * 64, own="3" * 64)
    signature = SigningKey.create(tmp_path / "outsider").sign(
        steps.Advert.statement(steps.Advertise(question=four.question), keys)
    )
    forged = steps.Advert(keys=keys, signature=signature.hex())
    four.change(steps.Deal, adverts=lambda node, step: step.adverts | {posing_as: forged})
    four.assert_refused(Refusal.BAD_PEERS)


def test_shares_meant_for_another_site_are_refused(four):
    def dealt_to_a_neighbour(node, step):
        return {dealer: body_of(four.replies[dealer, "deal"], steps.Dealt).sealed[node ^ 1] for dealer in step.sealed}

    four.change(steps.Contribute, sealed=dealt_to_a_neighbour)
    four.assert_refused(Refusal.BAD_PEERS)


@pytest.mark.parametrize(
    ("kind", "name"), [(steps.Deal, "adverts"), (steps.Contribute, "sealed"), (steps.Reveal, "confirmations")]
)
def test_a_site_holds_to_the_threshold_itself(four, kind, name):
    four.change(kind, **{name: lambda node, step: {n: getattr(step, name)[n] for n in (node, node ^ 1)}})
    four.assert_refused(Refusal.TOO_FEW_SITES)


def test_a_site_confirms_no_cohort_below_the_threshold(four):
    four.change(steps.Confirm, cohort=lambda node, step: frozenset({node, node ^ 1}))
    four.assert_refused(Refusal.TOO_FEW_SITES)


def test_sites_that_were_told_of_different_cohorts_reveal_nothing(four):
    def confirmation(node):
        return body_of(four.replies[node, "confirm"], steps.Confirmation)

    four.change(steps.Confirm, cohort=lambda node, step: step.cohort - {5} if node < 4 else step.cohort)
    with pytest.raises(Incomplete):
        four.sum()
    reveal = steps.Reveal(confirmations={node: confirmation(node) for node in (2, 3, 4, 5)})
    assert [four.send(node, reveal).error.reason for node in four.keys] == [Refusal.BAD_PEERS] * 4


@pytest.mark.usefixtures("heedless")
def test_a_fixed_statistic_is_released_for_one_cohort_only(tmp_path):
    four = Federation(tmp_path, 4, Topic.HEAD, dimensions=5)
    four.assert_sums([2, 3, 4, 5])
    four.assert_sums([2, 3, 4, 5])
    del four.mailbox.sites[5]
    four.assert_refused(Refusal.OTHER_COHORT)


def test_no_dealer_may_be_left_out_of_a_fixed_statistic(tmp_path):
    four = Federation(tmp_path, 4, Topic.HEAD, dimensions=5)
    four.change(steps.Confirm, cohort=lambda node, step: step.cohort - {node ^ 1})
    four.assert_refused(Refusal.TOO_FEW_SITES)


def test_sites_refuse_more_dimensions_than_their_rows_can_hide_in(tmp_path):
    Federation(tmp_path / "enough", 4, Topic.HEAD, dimensions=40).assert_sums([2, 3, 4, 5])
    Federation(tmp_path / "short", 4, Topic.HEAD, dimensions=41).assert_refused(Refusal.TOO_FEW_ROWS)


@pytest.mark.usefixtures("heedless")
@pytest.mark.parametrize("weights", [WEIGHTS, WEIGHTS + 1e-7])
def test_a_round_is_not_answered_again_for_a_cohort_that_lacks_one_site(four, weights):
    four.assert_sums([2, 3, 4, 5])
    del four.mailbox.sites[5]
    four.question = four.question.model_copy(update={"weights": digest(weights)})
    four.assert_refused(Refusal.OTHER_COHORT, weights)


@pytest.mark.usefixtures("heedless")
def test_a_round_is_not_answered_again_for_a_cohort_with_one_more_site(four):
    del four.mailbox.sites[5]
    four.assert_sums([2, 3, 4])
    four.mailbox.bring_back()
    four.assert_refused(Refusal.OTHER_COHORT)


def test_a_site_cannot_be_called_a_dropout_when_a_round_is_answered_again(four):
    four.assert_sums([2, 3, 4, 5])
    four.change(steps.Confirm, cohort=lambda node, step: step.cohort - {node ^ 1})
    four.assert_refused(Refusal.TOO_FEW_SITES)


def test_a_site_gives_one_share_of_each_peer_and_never_the_other(four):
    four.drop(5, "contribute")
    four.sum()
    for dealer, kind in {2: "own", 3: "own", 4: "own", 5: "pair"}.items():
        shares = {
            n: bytes.fromhex(body_of(four.replies[n, "reveal"], steps.Revealed).shares[dealer]) for n in (2, 3, 4)
        }
        advertised = body_of(four.replies[dealer, "advertise"], steps.Advert).keys
        assert masks.public_key(masks.recover(shares, four.keys)) == getattr(advertised, kind)
    again = (steps.Confirm(cohort=frozenset(four.keys)), four.sent(2, "reveal"))
    assert [four.send(2, step).error.reason for step in again] == [Refusal.OUT_OF_TURN] * 2


@pytest.mark.parametrize(
    ("kind", "name"),
    [(steps.Deal, "adverts"), (steps.Contribute, "sealed"), (steps.Reveal, "confirmations")],
)
def test_nothing_from_an_earlier_sum_is_taken_in_a_later_one(four, kind, name):
    four.sum()
    earlier = {node: getattr(four.sent(node, kind.__name__.lower()), name) for node in four.keys}
    four.change(kind, **{name: lambda node, step: earlier[node]})
    four.assert_refused(Refusal.BAD_PEERS)


def test_sites_that_were_asked_different_questions_make_no_sum(four):
    four.sum()
    opening = four.sent(2, "advertise")
    other = steps.Advertise(question=four.question.model_copy(update={"weights": digest(WEIGHTS * 0)}))
    adverts = {n: body_of(four.send(n, opening if n == 2 else other).content, steps.Advert) for n in four.keys}
    assert {four.send(node, steps.Deal(adverts=adverts)).error.reason for node in four.keys} == {Refusal.BAD_PEERS}


def test_a_site_that_only_evaluates_neither_trains_nor_makes_up_the_numbers(tmp_path):
    five = Federation(tmp_path, 5, evaluators=(6,))
    five.sum()
    opening = five.sent(2, "advertise")
    assert five.send(6, opening).error.reason == Refusal.OUTSIDE_PLAN
    adverts = {node: body_of(five.send(node, opening).content, steps.Advert) for node in (2, 3)}
    keys = adverts[3].keys
    adverts[6] = steps.Advert(keys=keys, signature=five.keys[6].sign(steps.Advert.statement(opening, keys)).hex())
    assert five.send(2, steps.Deal(adverts=adverts)).error.reason == Refusal.BAD_PEERS


@pytest.mark.usefixtures("small_model")
@pytest.mark.parametrize("honest", [True, False])
def test_one_update_cannot_be_made_to_stand_out_by_shrinking_the_others(tmp_path, honest):
    five = training(tmp_path, [20, 20, 20, 20, 2000])
    hide_the_giant_from_the_first(five)
    if honest:
        five.alter = lambda node, step: step
    drop = five.mailbox.hook

    def first_attempt_only(node, request, step):
        if getattr(step, "wide", False):  # a garbled sum may be asked again, whose replies would replace these
            raise Incomplete
        return drop(node, request, step)

    five.mailbox.hook = first_attempt_only
    with suppress(Incomplete):
        five.sum()

    def seed(dealer):
        shares = {n: body_of(five.replies[n, "reveal"], steps.Revealed).shares[dealer] for n in (3, 4, 5)}
        return masks.recover({node: bytes.fromhex(share) for node, share in shares.items()}, five.keys)

    # All that the revealed shares can take off: each site's own mask, and the masks shared with the giant.
    undoing = masks.Masks(five.keys)
    for node in (2, 3, 4, 5):
        undoing.include_own(seed(node), np.subtract)
    undoing.include_pairs(
        6, seed(6), {n: five.sent(3, "deal").adverts[n].keys.pair for n in range(2 if honest else 3, 6)}
    )
    total = sum(buffer_of(five.replies[node, "contribute"])[:8].view("<u8") for node in (2, 3, 4, 5))
    undoing.apply(total)
    assert (total[0] == 80 * 2**26) == honest  # the first word, which is the cohort's weight if the masks cancel


@pytest.mark.usefixtures("small_model")
def test_a_site_cannot_be_probed_with_a_second_model_even_if_the_first_sum_was_abandoned(tmp_path):
    four = training(tmp_path, 4)
    four.mailbox.hook = lambda node, request, step: step.step == "confirm"
    with pytest.raises(Incomplete):
        four.sum()
    four.mailbox.hook = lambda node, request, step: None
    four.mailbox.bring_back()
    four.question = four.question.model_copy(update={"weights": digest(WEIGHTS * 2)})
    four.assert_refused(Refusal.OTHER_MODEL, WEIGHTS * 2)
    assert len(four.trainings) == 4
