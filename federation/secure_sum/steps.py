"""The requests of one sum, in order, and a site's reply to each. Dicts are keyed by node, and bytes are hex."""

from collections.abc import Collection, Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from federation.buffers import digest
from federation.ckks.ciphertexts import encrypted_size
from federation.keys import is_signed_by
from federation.plans import Aggregation, Data, Panel, Plan
from federation.questions import Figures, Question
from federation.secure_sum.words import Packing
from inference.models.layout import Layout
from inference.tasks import TASKS

Share = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
Key = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Signature = Annotated[str, Field(pattern="^[0-9a-f]{128}$")]
Sealed = Annotated[str, Field(pattern="^[0-9a-f]{144}$")]  # a `Note`, and AES-GCM's tag
SealedKey = Annotated[str, Field(max_length=2**18)]  # a CKKS secret key, which a seed in its dealer's notes opens
Tag = Annotated[str, Field(max_length=64)]  # of an encrypted update, sealed to the other sites


class Advertise(Data):
    step: Literal["advertise"] = "advertise"
    sends: ClassVar = "public keys for this sum"  # a site's reply, in words for its admin
    question: Question
    wide: bool = False  # all of the update in 64-bit words, because 32 did not do

    def packing(self, plan: Plan) -> Packing:
        return Packing(self.question.answer_size(plan), self.question.update_sizes(plan), self.wide)

    def encrypts(self, plan: Plan) -> bool:
        return plan.aggregation is Aggregation.ENCRYPTED and bool(self.question.update_sizes(plan))


class Keys(Data):
    """A site's public keys for this sum alone."""

    channel: Key  # seals shares between sites; its secret is never shared
    pair: Key  # makes the masks that cancel; its secret is recovered if the site drops out
    own: Key  # commits to the mask that does not; its secret is recovered if the site stays


class Advert(Data):
    keys: Keys
    signature: Signature
    bound_to: tuple[int, ...] = ()  # the only cohort that the site will give this answer for, if it has given it before

    @staticmethod
    def statement(opening: Advertise, keys: Keys) -> bytes:
        return f"wardround sum keys\n{opening.model_dump_json()}\n{keys.model_dump_json()}".encode()

    def is_from(self, node: int, panel: Panel, opening: Advertise) -> bool:
        return _is_signed(panel, node, self.signature, self.statement(opening, self.keys))


class Deal(Data):
    step: Literal["deal"] = "deal"
    sends: ClassVar = "shares of its secrets and its number of studies, sealed to the other sites"
    adverts: dict[int, Advert]


class Dealt(Data):
    sealed: dict[int, Sealed]  # by recipient, the dealer among them
    key: SealedKey = ""


class Contribute(Data):
    """Comes with the question's weights."""

    step: Literal["contribute"] = "contribute"
    sends: ClassVar = "its hidden answer, and any figures that the plan names"
    sealed: dict[int, Sealed]  # by dealer
    key: SealedKey = ""  # that of the dealer with the lowest node


class Contributed(Data):
    """All that is not hidden in a site's answer. It comes with the hidden words, if the update fits in them."""

    fits: bool = True
    figures: Figures | None = None
    tag: Tag = ""


class Confirm(Data):
    step: Literal["confirm"] = "confirm"
    sends: ClassVar = "its signature on the list of sites in the sum"
    cohort: frozenset[int]  # the sites whose vectors arrived


class Confirmation(Data):
    """Stops a coordinator from telling some sites that a peer stayed and others that it dropped out."""

    signature: Signature

    @staticmethod
    def statement(transcript: str, cohort: Collection[int]) -> bytes:
        return f"wardround sum cohort\n{transcript}\n{sorted(cohort)}".encode()

    def is_from(self, node: int, panel: Panel, transcript: str, cohort: Collection[int]) -> bool:
        return _is_signed(panel, node, self.signature, self.statement(transcript, cohort))


class Decrypt(Data):
    """Asked of one site, and only if the sum is encrypted. It comes with the sum, and the reply with its words."""

    step: Literal["decrypt"] = "decrypt"
    sends: ClassVar = "the sum of the sites' updates, decrypted"
    confirmations: dict[int, Confirmation]
    tags: dict[int, Tag]


class Decrypted(Data):
    pass


class Reveal(Data):
    step: Literal["reveal"] = "reveal"
    sends: ClassVar = "shares that unmask the sum"
    confirmations: dict[int, Confirmation]


class Revealed(Data):
    shares: dict[int, Share]  # by dealer: of its own mask if it is in the cohort, and of its pair key if not


Step = Advertise | Deal | Contribute | Confirm | Decrypt | Reveal


class Request(Data):
    step: Step = Field(discriminator="step")


def largest_request(plan: Plan) -> int:
    """In bytes: two float32 vectors of the model's size, or an encrypted sum of one in wide words."""
    size = 8 * Layout(TASKS[plan.task], plan.recipe).size
    return encrypted_size(size) if plan.aggregation is Aggregation.ENCRYPTED else size


def transcript(adverts: Mapping[int, Advert]) -> str:
    """Names one sum. It covers each site's fresh keys, so nothing from an earlier sum can be replayed to that site."""
    return digest("".join(f"{node} {adverts[node].model_dump_json()}" for node in sorted(adverts)).encode())


def _is_signed(panel: Panel, node: int, signature: str, statement: bytes) -> bool:
    return node in panel.keys and is_signed_by(panel.keys[node], bytes.fromhex(signature), statement)
