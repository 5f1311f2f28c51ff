import numpy as np
import pytest
from flwr.app import Context, Message, RecordDict
from flwr.clientapp import ClientApp
from hypothesis import given
from hypothesis import strategies as st

from federation.buffers import NOTHING
from federation.grid import MailboxGrid
from federation.keys import SigningKey
from federation.mailbox import Letter
from federation.questions import Question, Topic
from federation.refusals import Refusal, RefusalError
from federation.roll_call import Incomplete, RollCall
from federation.secure_sum import steps
from federation.secure_sum.contributions import contribution
from federation.secure_sum.coordinator import secure_sum
from federation.secure_sum.site import SecureSumMod
from federation.simulation import Simulation
from federation.wire import as_error, body_of, buffer_of, decode, encode, pack
from tests.federation.faults import HASTY, STEPS, FaultyMailbox, Watcher


class Federation:
    """Sites with 20 rows each that answer with given vectors, through the real mod, wire and grid."""

    def __init__(self, folder, sites, topic=Topic.VALIDATE, dimensions=0, scale=1.0):
        self.plan = Simulation("phantom", [[]] * sites, 2, folder).plan
        self.question = Question(plan=self.plan.hash, topic=topic, round=1, dimensions=dimensions)
        random, size = np.random.default_rng(sites), self.question.answer_size(self.plan)
        self.vectors = {node: random.uniform(-scale, scale, size) for node in self.plan.keys}
        self.keys = {node: SigningKey(folder / f"site-{node}" / "key") for node in self.plan.keys}
        self.contexts = {node: Context(1, node, {}, RecordDict(), {}) for node in self.plan.keys}
        self.alter = lambda node, step: step  # what a coordinator that breaks the rules sends in its place
        self.requests, self.replies = {}, {}  # by node and step
        self.mailbox = FaultyMailbox({node: self._site(node) for node in self.plan.keys})
        self.watcher = Watcher()

    def _site(self, node):
        app = ClientApp(mods=[SecureSumMod(self.plan, self.keys[node], rows=20)])
        for register in (app.train("head"), app.evaluate("validate")):
            register(lambda message, context: contribution(message, self.vectors[node]))

        def answer(data):
            request = decode(data)
            step = self.alter(node, body_of(request.content, steps.Request).step)
            request.content = pack(steps.Request(step=step), buffer_of(request.content))
            self.requests[node, step.step] = data
            try:
                reply = app(request, self.contexts[node])
            except RefusalError as error:
                return encode(Message(as_error(error.refusal), reply_to=request))
            self.replies[node, step.step] = reply.content
            return encode(reply)

        return answer

    def sum(self, weights=NOTHING):
        sites = RollCall(MailboxGrid(self.mailbox), self.plan, self.watcher, HASTY)
        return secure_sum(sites, self.mailbox.nodes(), self.question, weights)

    def assert_sums(self, cohort):
        total = self.sum()
        assert total.cohort == tuple(cohort)
        np.testing.assert_allclose(total.vector, sum(self.vectors[node] for node in cohort), rtol=1e-12, atol=1e-7)

    def assert_refused(self, refusal, weights=NOTHING):
        self.replies.clear()
        with pytest.raises(Incomplete):
            self.sum(weights)
        assert {reason for _, reason in self.watcher.refusals} == {refusal}
        assert not any(step == "reveal" for _, step in self.replies)

    def change(self, kind, **changes):
        """Each change is a function of the node and the honest step."""
        self.alter = lambda node, step: (
            step.model_copy(update={name: change(node, step) for name, change in changes.items()})
            if isinstance(step, kind)
            else step
        )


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
    four.mailbox.hook = lambda node, request, step: node == lost and step.step == stage
    contributed = stage in ("confirm", "reveal")
    four.assert_sums([node for node in (2, 3, 4, 5) if contributed or node != lost])

    four.mailbox = FaultyMailbox(four.mailbox.everyone)
    four.question = four.question.model_copy(update={"round": 2})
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


@pytest.mark.parametrize("change", [{"plan": "another"}, {"round": 3}, {"dimensions": 5}, {"topic": Topic.UPDATE}])
def test_a_question_outside_the_plan_is_refused(four, change):
    four.change(steps.Advertise, question=lambda node, step: step.question.model_copy(update=change))
    four.assert_refused(Refusal.OUTSIDE_PLAN)


def test_weights_that_the_sites_did_not_sign_for_are_refused(four):
    four.assert_refused(Refusal.OUTSIDE_PLAN, weights=np.ones(3, np.float32))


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
    reveal = pack(steps.Request(step=steps.Reveal(confirmations={node: confirmation(node) for node in (2, 3, 4, 5)})))
    for node, site in four.mailbox.sites.items():
        assert decode(site(encode(Message(reveal, node, Topic.VALIDATE)))).error.reason == Refusal.BAD_PEERS


def test_a_fixed_statistic_is_released_for_one_cohort_only(tmp_path):
    four = Federation(tmp_path, 4, Topic.HEAD, dimensions=5)
    four.assert_sums([2, 3, 4, 5])
    four.assert_sums([2, 3, 4, 5])
    del four.mailbox.sites[5]
    with pytest.raises(Incomplete, match="Waiting for Site 4"):
        four.sum()


def test_no_dealer_may_be_left_out_of_a_fixed_statistic(tmp_path):
    four = Federation(tmp_path, 4, Topic.HEAD, dimensions=5)
    four.change(steps.Confirm, cohort=lambda node, step: step.cohort - {node ^ 1})
    four.assert_refused(Refusal.TOO_FEW_SITES)


def test_sites_refuse_more_dimensions_than_their_rows_can_hide_in(tmp_path):
    Federation(tmp_path / "enough", 4, Topic.HEAD, dimensions=40).assert_sums([2, 3, 4, 5])
    Federation(tmp_path / "short", 4, Topic.HEAD, dimensions=41).assert_refused(Refusal.TOO_FEW_ROWS)
