"""A site's half of a sum, as a Flower mod. It holds to these rules whatever the coordinator sends."""

import struct
from collections.abc import Mapping

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from flwr.app import Context, Message, RecordDict
from flwr.clientapp.typing import ClientAppCallable

from federation.buffers import Buffer, digest
from federation.ckks.groups import Group
from federation.keys import SigningKey
from federation.plans import Panel, Plan
from federation.questions import Question
from federation.refusals import Refusal, RefusalError, require
from federation.secure_sum import masks, steps
from federation.secure_sum.contributions import Contribution
from federation.secure_sum.hiding import hide
from federation.secure_sum.state import Note, State, Sum
from federation.secure_sum.words import DoesNotFit
from federation.wire import body_of, buffer_of, pack

_NOTE = struct.Struct("<" + 3 * f"{masks.SEED_BYTES}s" + "Q")  # the fields of `Note`
_NONCE = bytes(12)  # each sealing key is used for one note


class SecureSumMod:
    """The function that it wraps gets a `Question` and its weights, and answers with a `contribution`.

    `rows` is the site's number of training studies. It is sealed to the other sites in each sum, and sets the scale of
    updates, which take 32 bits a value as long as their `weight` is not far from it.
    """

    def __init__(self, plan: Plan, key: SigningKey, rows: int) -> None:
        self._plan, self._key, self._rows = plan, key, rows
        self._node = plan.node_of(key.public)
        self._trained: dict[
            Question, Contribution
        ] = {}  # the last, so that a sum that is tried again costs no training

    def __call__(self, message: Message, context: Context, call_next: ClientAppCallable) -> Message:
        state = State.load(context)
        step = body_of(message.content, steps.Request).step
        if isinstance(step, steps.Advertise):
            state.current = Sum(opening=step)
        current = state.current
        # Each step is taken once. Two vectors under the same masks, or two cohorts, would undo the masking.
        if current is None or not current.awaits(step):
            raise RefusalError(Refusal.OUT_OF_TURN)
        question = current.question
        require(message.metadata.message_type == question.topic, Refusal.OUTSIDE_PLAN)
        require(question.is_part_of(self._plan) and self._node in self._panel(current).keys, Refusal.OUTSIDE_PLAN)

        match step:
            case steps.Advertise():
                reply = pack(self._advertise(current, state))
            case steps.Deal():
                reply = pack(self._deal(current, step))
            case steps.Contribute():
                self._accept_peers(current, step, state)
                require(state.settle_model(question), Refusal.OTHER_MODEL)
                state.save(context)  # a failure is an answer too
                reply = self._contribute(current, self._answer(question, message, context, call_next))
            case steps.Confirm():
                reply = pack(self._confirm(current, step, state))
            case steps.Decrypt():
                current.may_decrypt = False
                state.save(context)  # a refusal also tells something of a ciphertext, so there is no second try
                reply = pack(steps.Decrypted(), self._decrypt(current, step, buffer_of(message.content)))
            case steps.Reveal():
                reply = pack(self._reveal(current, step))
                state.release(current)
                state.current = None
        state.save(context)
        return Message(reply, reply_to=message)

    def _panel(self, current: Sum) -> Panel:
        return current.question.panel(self._plan)

    def _advertise(self, current: Sum, state: State) -> steps.Advert:
        if current.question not in self._trained:
            self._trained.clear()
        channel, pair, own = map(masks.public_key, (current.channel_seed, current.pair_seed, current.own_seed))
        keys = steps.Keys(channel=channel, pair=pair, own=own)
        current.keys, current.next_step = {self._node: keys}, "deal"
        signature = self._key.sign(steps.Advert.statement(current.opening, keys))
        return steps.Advert(keys=keys, signature=signature.hex(), bound_to=tuple(state.bound_to(current.question)))

    def _deal(self, current: Sum, step: steps.Deal) -> steps.Dealt:
        panel, adverts = self._panel(current), step.adverts
        require(all(advert.is_from(n, panel, current.opening) for n, advert in adverts.items()), Refusal.BAD_PEERS)
        require(self._node in adverts and adverts[self._node].keys == current.keys[self._node], Refusal.BAD_PEERS)
        require(len(adverts) >= panel.threshold, Refusal.TOO_FEW_SITES)
        current.keys = {peer: advert.keys for peer, advert in adverts.items()}
        current.transcript, current.next_step = steps.transcript(adverts), "contribute"
        own, pair = (masks.split(seed, panel.threshold, panel.keys) for seed in (current.own_seed, current.pair_seed))
        notes = {peer: _NOTE.pack(own[peer], pair[peer], current.group_seed, self._rows) for peer in adverts}
        return steps.Dealt(
            sealed={
                peer: self._channel(current, peer, dealer=self._node).encrypt(_NONCE, note, None).hex()
                for peer, note in notes.items()
            },
            key=Group(current.group_seed).new_sealed_key() if current.opening.encrypts(self._plan) else "",
        )

    def _accept_peers(self, current: Sum, step: steps.Contribute, state: State) -> None:
        dealers, question = frozenset(step.sealed), current.question
        require(self._node in dealers and dealers <= current.keys.keys(), Refusal.BAD_PEERS)
        require(len(dealers) >= self._panel(current).threshold, Refusal.TOO_FEW_SITES)
        require(state.bound_to(question) in (frozenset(), dealers), Refusal.OTHER_COHORT)
        for dealer, sealed in step.sealed.items():
            try:
                note = self._channel(current, dealer, dealer=dealer).decrypt(_NONCE, bytes.fromhex(sealed), None)
            except InvalidTag as error:
                raise RefusalError(Refusal.BAD_PEERS) from error
            current.notes[dealer] = Note(**dict(zip(Note.model_fields, _NOTE.unpack(note), strict=True)))
        current.sealed_key = step.key
        # The rows come from the sites themselves, so a coordinator cannot overstate them to get more dimensions.
        require(sum(note.rows for note in current.notes.values()) >= question.rows_needed, Refusal.TOO_FEW_ROWS)

    def _answer(
        self, question: Question, message: Message, context: Context, call_next: ClientAppCallable
    ) -> Contribution:
        weights = buffer_of(message.content)
        require(digest(weights) == question.weights, Refusal.OUTSIDE_PLAN)
        if question in self._trained:
            return self._trained[question]
        message.content = pack(question, weights)
        sizes = question.answer_size(self._plan), sum(question.update_sizes(self._plan))
        answer = Contribution.read(call_next(message, context).content, *sizes)
        if answer.update.size:
            self._trained[question] = answer
        return answer

    def _contribute(self, current: Sum, answer: Contribution) -> RecordDict:
        try:
            current.next_step = "confirm"
            return hide(answer, current, self._node, self._plan)
        except DoesNotFit:
            current.next_step = "advertise"
            return pack(steps.Contributed(fits=False))
        except RefusalError:
            self._trained.clear()  # training again may not diverge
            raise

    def _confirm(self, current: Sum, step: steps.Confirm, state: State) -> steps.Confirmation:
        question = current.question
        require(self._node in step.cohort and step.cohort <= current.notes.keys(), Refusal.BAD_PEERS)
        # The checks on rows and on an earlier cohort were made for all dealers, so then none of them may be left out.
        whole = question.fixed or question.rows_needed or state.bound_to(question)
        needed = len(current.notes) if whole else self._panel(current).threshold
        require(len(step.cohort) >= needed, Refusal.TOO_FEW_SITES)
        current.cohort, current.next_step = step.cohort, "reveal"
        if current.opening.encrypts(self._plan):  # any one site can open it now, so each is bound from here on
            state.release(current)
            current.may_decrypt = True
        signature = self._key.sign(steps.Confirmation.statement(current.transcript, step.cohort))
        return steps.Confirmation(signature=signature.hex())

    def _check_agreement(self, current: Sum, confirmations: Mapping[int, steps.Confirmation]) -> None:
        panel = self._panel(current)
        for node, confirmation in confirmations.items():
            require(confirmation.is_from(node, panel, current.transcript, current.cohort), Refusal.BAD_PEERS)
        require(len(confirmations) >= panel.threshold, Refusal.TOO_FEW_SITES)

    def _decrypt(self, current: Sum, step: steps.Decrypt, frames: Buffer) -> Buffer:
        self._check_agreement(current, step.confirmations)
        require(step.tags.keys() == current.cohort, Refusal.NOT_THE_SUM)
        return current.group.decrypt(current.sealed_key, frames, step.tags, current.opening.packing(self._plan))

    def _reveal(self, current: Sum, step: steps.Reveal) -> steps.Revealed:
        self._check_agreement(current, step.confirmations)
        return steps.Revealed(
            shares={
                dealer: (note.own_share if dealer in current.cohort else note.pair_share).hex()
                for dealer, note in current.notes.items()
            }
        )

    def _channel(self, current: Sum, peer: int, dealer: int) -> AESGCM:
        purpose = f"note from {dealer} in {current.transcript}"
        return AESGCM(masks.agreed_key(current.channel_seed, current.keys[peer].channel, purpose))
