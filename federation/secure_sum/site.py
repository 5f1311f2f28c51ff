"""A site's half of a sum, as a Flower mod. It holds to these rules whatever the coordinator sends."""

import struct

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.clientapp.typing import ClientAppCallable
from pydantic import BaseModel, ConfigDict

from federation.keys import SigningKey
from federation.plans import Plan
from federation.questions import Answer, Question, digest
from federation.refusals import Refusal, RefusalError, require
from federation.secure_sum import masks, steps
from federation.wire import body_of, bytes_of, pack, values_of

_RECORD = "secure-sum"
_NOTE = struct.Struct(
    f"<{masks.SEED_BYTES}s{masks.SEED_BYTES}sQ"
)  # shares of the own and pair seeds; the dealer's rows
_NONCE = bytes(12)  # each sealing key is used for one note


class _Sum(BaseModel):
    """A sum under way. Its secrets are erased when it ends or when the next begins."""

    model_config = ConfigDict(ser_json_bytes="hex", val_json_bytes="hex")

    question: Question
    next_step: str
    channel_seed: bytes
    pair_seed: bytes
    own_seed: bytes
    adverts: dict[int, steps.Advert] = {}
    shares: dict[int, tuple[bytes, bytes]] = {}  # by dealer: of its own seed, and of its pair seed
    cohort: frozenset[int] = frozenset()

    @property
    def keys(self) -> steps.Keys:
        channel, pair, own = map(masks.public_key, (self.channel_seed, self.pair_seed, self.own_seed))
        return steps.Keys(channel=channel, pair=pair, own=own)


class _State(BaseModel):
    current: _Sum | None = None
    released: dict[str, frozenset[int]] = {}  # the cohort of each fixed topic that this site has helped to unmask


class SecureSumMod:
    """The function that it wraps gets a `Question`, and gives an `Answer` with a float64 vector."""

    def __init__(self, plan: Plan, key: SigningKey, rows: int) -> None:
        self._plan, self._key, self._rows = plan, key, rows
        self._node = plan.node_of(key.public)

    def __call__(self, message: Message, context: Context, call_next: ClientAppCallable) -> Message:
        stored = context.state.config_records.get(_RECORD)
        state = _State.model_validate_json(str(stored["json"])) if stored else _State()
        step = body_of(message.content, steps.Request).step
        if isinstance(step, steps.Advertise):
            state.current = self._begin(step.question)
        current = state.current
        # Each step is taken once. Two vectors under the same masks, or two cohorts, would undo the masking.
        if current is None or current.next_step != step.step:
            raise RefusalError(Refusal.OUT_OF_TURN)
        require(message.metadata.message_type == current.question.topic, Refusal.OUTSIDE_PLAN)

        match step:
            case steps.Advertise():
                reply = pack(self._advertise(current))
            case steps.Deal():
                reply = pack(self._deal(current, step))
            case steps.Contribute():
                self._accept_peers(current, step, state)
                weights = bytes_of(message.content)
                require(digest(weights) == current.question.weights, Refusal.OUTSIDE_PLAN)
                message.content = pack(current.question, weights)
                reply = self._mask(current, call_next(message, context).content)
            case steps.Confirm():
                reply = pack(self._confirm(current, step))
            case steps.Reveal():
                reply = pack(self._reveal(current, step))
                if current.question.fixed:
                    state.released[current.question.topic] = current.cohort
                state.current = None
        context.state[_RECORD] = ConfigRecord({"json": state.model_dump_json()})
        return Message(reply, reply_to=message)

    def _begin(self, question: Question) -> _Sum:
        require(question.is_part_of(self._plan), Refusal.OUTSIDE_PLAN)
        channel, pair, own = (masks.new_seed() for _ in range(3))
        return _Sum(question=question, next_step="advertise", channel_seed=channel, pair_seed=pair, own_seed=own)

    def _advertise(self, current: _Sum) -> steps.Advert:
        current.next_step = "deal"
        signature = self._key.sign(steps.Advert.statement(current.question, current.keys))
        return steps.Advert(keys=current.keys, signature=signature.hex())

    def _deal(self, current: _Sum, step: steps.Deal) -> steps.Dealt:
        plan, adverts = self._plan, step.adverts
        require(all(advert.is_from(n, plan, current.question) for n, advert in adverts.items()), Refusal.BAD_PEERS)
        require(self._node in adverts and adverts[self._node].keys == current.keys, Refusal.BAD_PEERS)
        require(len(adverts) >= plan.threshold, Refusal.TOO_FEW_SITES)
        current.adverts, current.next_step = adverts, "contribute"
        own, pair = (masks.split(seed, plan.threshold, plan.keys) for seed in (current.own_seed, current.pair_seed))
        notes = {peer: _NOTE.pack(own[peer], pair[peer], self._rows) for peer in adverts}
        return steps.Dealt(
            sealed={
                peer: self._channel(current, peer, dealer=self._node).encrypt(_NONCE, note, None).hex()
                for peer, note in notes.items()
            }
        )

    def _accept_peers(self, current: _Sum, step: steps.Contribute, state: _State) -> None:
        dealers, question = frozenset(step.sealed), current.question
        require(self._node in dealers and dealers <= current.adverts.keys(), Refusal.BAD_PEERS)
        require(len(dealers) >= self._plan.threshold, Refusal.TOO_FEW_SITES)
        require(state.released.get(question.topic, dealers) == dealers, Refusal.OTHER_COHORT)
        rows = 0
        for dealer, sealed in step.sealed.items():
            try:
                note = self._channel(current, dealer, dealer=dealer).decrypt(_NONCE, bytes.fromhex(sealed), None)
            except InvalidTag as error:
                raise RefusalError(Refusal.BAD_PEERS) from error
            own, pair, dealers_rows = _NOTE.unpack(note)
            current.shares[dealer] = own, pair
            rows += dealers_rows
        # The rows come from the sites themselves, so a coordinator cannot overstate them to get more dimensions.
        require(rows >= question.rows_needed, Refusal.TOO_FEW_ROWS)

    def _mask(self, current: _Sum, plain: RecordDict) -> RecordDict:
        vector = values_of(plain, np.float64, current.question.answer_size(self._plan))
        words = masks.to_words(vector, len(self._plan.roster))
        words += masks.own_mask(current.own_seed, len(words))
        peers = {peer: current.adverts[peer].keys.pair for peer in current.shares}
        masks.add_pair_masks(words, self._node, current.pair_seed, peers)
        current.next_step = "confirm"
        return pack(body_of(plain, Answer), words.tobytes())

    def _confirm(self, current: _Sum, step: steps.Confirm) -> steps.Confirmation:
        require(self._node in step.cohort and step.cohort <= current.shares.keys(), Refusal.BAD_PEERS)
        # The checks on a fixed statistic's rows and cohort were made for all dealers, so none of them may be left out.
        needed = len(current.shares) if current.question.fixed else self._plan.threshold
        require(len(step.cohort) >= needed, Refusal.TOO_FEW_SITES)
        current.cohort, current.next_step = step.cohort, "reveal"
        signature = self._key.sign(steps.Confirmation.statement(current.adverts, step.cohort))
        return steps.Confirmation(signature=signature.hex())

    def _reveal(self, current: _Sum, step: steps.Reveal) -> steps.Revealed:
        for node, confirmation in step.confirmations.items():
            require(confirmation.is_from(node, self._plan, current.adverts, current.cohort), Refusal.BAD_PEERS)
        require(len(step.confirmations) >= self._plan.threshold, Refusal.TOO_FEW_SITES)
        shares = {dealer: own if dealer in current.cohort else pair for dealer, (own, pair) in current.shares.items()}
        return steps.Revealed(shares={dealer: share.hex() for dealer, share in shares.items()})

    def _channel(self, current: _Sum, peer: int, dealer: int) -> AESGCM:
        purpose = f"note from {dealer} in {steps.transcript(current.adverts)}"
        return AESGCM(masks.agreed_key(current.channel_seed, current.adverts[peer].keys.channel, purpose))
