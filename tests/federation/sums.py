"""Sites that answer with given numbers, through the real mod, wire and grid, and a coordinator that may cheat."""

import numpy as np
import pytest
from flwr.app import Context, Message, RecordDict
from flwr.clientapp import ClientApp

from federation.buffers import digest
from federation.grid import MailboxGrid
from federation.keys import SigningKey
from federation.plans import Member, Plan
from federation.questions import Question, Topic
from federation.refusals import RefusalError
from federation.roll_call import Incomplete, RollCall
from federation.secure_sum import steps
from federation.secure_sum.contributions import contribution
from federation.secure_sum.coordinator import secure_sum
from federation.secure_sum.site import SecureSumMod
from federation.wire import as_error, body_of, buffer_of, decode, encode, pack
from tests.federation.faults import HASTY, FaultyMailbox, Watcher

WEIGHTS = np.ones(3, np.float32)


class Federation:
    """Each site has 20 patients, unless `sites` lists their numbers."""

    def __init__(self, folder, sites, topic=Topic.VALIDATE, dimensions=0, scale=1.0, evaluators=(), **plan):
        self.patients = dict(enumerate([20] * sites if isinstance(sites, int) else sites, 2))
        self.keys = {node: SigningKey.create(folder / str(node)) for node in self.patients}
        roster = [
            Member(node=node, name=f"Site {node - 1}", key=key.public, evaluates_only=node in evaluators)
            for node, key in self.keys.items()
        ]
        self.plan = Plan(run="run", task="phantom", rounds=3, roster=roster, **plan)
        number = 1 if topic is Topic.HEAD else 2
        self.question = Question(
            plan=self.plan.hash, topic=topic, round=number, dimensions=dimensions, weights=digest(WEIGHTS)
        )
        random, size = np.random.default_rng(len(roster)), self.question.answer_size(self.plan)
        self.vectors = {node: random.uniform(-scale, scale, size) for node in self.keys}
        self.updates, self.trainings = {}, []
        self.contexts = {node: Context(1, node, {}, RecordDict(), {}) for node in self.keys}
        self.alter = lambda node, step: step  # what a coordinator that breaks the rules sends in its place
        self.requests, self.replies = {}, {}  # by node and step
        self.mailbox = FaultyMailbox({node: self._site(node) for node in self.keys})
        self.watcher = Watcher()

    def _site(self, node):
        def function(message, context):
            self.trainings.append(node)
            return contribution(message, self.vectors[node], self.updates.get(node), self.patients[node])

        app = ClientApp(mods=[SecureSumMod(self.plan, self.keys[node], rows=self.patients[node])])
        category, action = self.question.topic.split(".")
        getattr(app, category)(action)(function)

        def answer(letter):
            request = decode(letter)
            step = self.alter(node, body_of(request.content, steps.Request).step)
            request.content = pack(steps.Request(step=step), buffer_of(request.content))
            self.requests[node, step.step] = letter
            try:
                reply = app(request, self.contexts[node])
            except RefusalError as error:
                return encode(Message(as_error(error.refusal), reply_to=request))
            self.replies[node, step.step] = reply.content
            return encode(reply)

        return answer

    def sum(self, weights=WEIGHTS):
        sites = RollCall(MailboxGrid(self.mailbox), self.plan, self.watcher, HASTY)
        return secure_sum(sites, self.mailbox.nodes(), self.question, weights)

    def next_round(self):
        self.question = self.question.model_copy(update={"round": self.question.round + 1})

    def drop(self, lost, stage):
        self.mailbox.hook = lambda node, request, step: node == lost and step.step == stage

    def send(self, node, step, values=WEIGHTS):
        """One step by hand. The site's reply."""
        request = Message(pack(steps.Request(step=step), values), node, self.question.topic)
        return decode(self.mailbox.everyone[node](encode(request)))

    def sent(self, node, stage):
        return body_of(decode(self.requests[node, stage]).content, steps.Request).step

    def assert_sums(self, cohort):
        total = self.sum()
        assert total.cohort == tuple(cohort)
        np.testing.assert_allclose(
            total.vector, sum(self.vectors[node] for node in cohort), rtol=1e-12, atol=1e-8 * len(cohort)
        )

    def assert_refused(self, refusal, weights=WEIGHTS):
        self.replies.clear()
        with pytest.raises(Incomplete):
            self.sum(weights)
        assert {reason for _, reason in self.watcher.refusals} == {refusal}, self.watcher.refusals
        assert not any(step in ("decrypt", "reveal") for _, step in self.replies)

    def change(self, kind, **changes):
        """Each change is a function of the node and the honest step."""
        self.alter = lambda node, step: (
            step.model_copy(update={name: change(node, step) for name, change in changes.items()})
            if isinstance(step, kind)
            else step
        )

    def plain_mean(self, cohort):
        updates = [self.updates[node].astype(float) for node in cohort]
        return np.average(updates, axis=0, weights=[self.patients[node] for node in cohort])


# A large tensor over a chunk's end, BatchNorm's variances, another large tensor of odd size, and an integer buffer.
TENSORS = [33_000, 64, 4097, 1]
LARGE, VARIANCES, COUNTER = slice(0, 33_000), slice(33_000, 33_064), slice(-1, None)


@pytest.fixture(scope="module")
def small_model():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Question, "update_sizes", lambda question, plan: TENSORS)
        yield


def training(folder, sites, seed=0, **plan):
    """Needs `small_model`."""
    federation, random = Federation(folder, sites, Topic.UPDATE, **plan), np.random.default_rng(seed)
    for node, patients in federation.patients.items():
        update = federation.updates[node] = random.normal(0, 0.1, sum(TENSORS)).astype(np.float32)
        update[VARIANCES], update[COUNTER] = random.uniform(-400, 9000, 64), 50 * (patients // 32)
    return federation


def hide_the_giant_from_the_first(federation):
    """The last site deals and drops out. All but the first are told that it dealt, and so shrink their updates."""
    giant = max(federation.keys)
    federation.drop(giant, "contribute")
    federation.change(
        steps.Contribute,
        sealed=lambda node, step: {n: note for n, note in step.sealed.items() if (node, n) != (2, giant)},
    )
