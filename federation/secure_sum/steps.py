"""The five requests of one sum, in order, and a site's reply to each. Dicts are keyed by node, and bytes are hex."""

from collections.abc import Collection, Mapping
from typing import Annotated, Literal

from pydantic import Field

from federation.keys import is_signed_by
from federation.plans import Data, Plan
from federation.questions import Question, digest

Share = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
Key = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Signature = Annotated[str, Field(pattern="^[0-9a-f]{128}$")]
Sealed = Annotated[str, Field(pattern="^[0-9a-f]{112}$")]  # two shares, a count of rows, and AES-GCM's tag


class Advertise(Data):
    step: Literal["advertise"] = "advertise"
    question: Question


class Keys(Data):
    """A site's public keys for this sum alone."""

    channel: Key  # seals shares between sites; its secret is never shared
    pair: Key  # makes the masks that cancel; its secret is recovered if the site drops out
    own: Key  # commits to the mask that does not; its secret is recovered if the site stays


class Advert(Data):
    keys: Keys
    signature: Signature

    @staticmethod
    def statement(question: Question, keys: Keys) -> bytes:
        return f"wardround sum keys\n{question.model_dump_json()}\n{keys.model_dump_json()}".encode()

    def is_from(self, node: int, plan: Plan, question: Question) -> bool:
        return _is_signed(plan, node, self.signature, self.statement(question, self.keys))


class Deal(Data):
    step: Literal["deal"] = "deal"
    adverts: dict[int, Advert]


class Dealt(Data):
    sealed: dict[int, Sealed]  # by recipient, the dealer among them


class Contribute(Data):
    """Comes with the question's weights. The reply is an `Answer` with the masked vector."""

    step: Literal["contribute"] = "contribute"
    sealed: dict[int, Sealed]  # by dealer


class Confirm(Data):
    step: Literal["confirm"] = "confirm"
    cohort: frozenset[int]  # the sites whose vectors arrived


class Confirmation(Data):
    """Stops a coordinator from telling some sites that a peer stayed and others that it dropped out."""

    signature: Signature

    @staticmethod
    def statement(adverts: Mapping[int, Advert], cohort: Collection[int]) -> bytes:
        return f"wardround sum cohort\n{transcript(adverts)}\n{sorted(cohort)}".encode()

    def is_from(self, node: int, plan: Plan, adverts: Mapping[int, Advert], cohort: Collection[int]) -> bool:
        return _is_signed(plan, node, self.signature, self.statement(adverts, cohort))


class Reveal(Data):
    step: Literal["reveal"] = "reveal"
    confirmations: dict[int, Confirmation]


class Revealed(Data):
    shares: dict[int, Share]  # by dealer: of its own mask if it is in the cohort, and of its pair key if not


Step = Advertise | Deal | Contribute | Confirm | Reveal


class Request(Data):
    step: Step = Field(discriminator="step")


def transcript(adverts: Mapping[int, Advert]) -> str:
    """Names one sum. It covers each site's fresh keys, so nothing from an earlier sum can be replayed to that site."""
    return digest("".join(f"{node} {adverts[node].model_dump_json()}" for node in sorted(adverts)).encode())


def _is_signed(plan: Plan, node: int, signature: str, statement: bytes) -> bool:
    return node in plan.keys and is_signed_by(plan.keys[node], bytes.fromhex(signature), statement)
