"""What a site remembers between two messages. It lives in Flower's `Context.state`."""

from flwr.app import ConfigRecord, Context
from pydantic import BaseModel, ConfigDict, Field

from federation.buffers import NOTHING, digest
from federation.ckks.groups import Group
from federation.questions import Question, Topic
from federation.secure_sum import masks, steps

_RECORD = "secure-sum"


class _Stored(BaseModel):
    model_config = ConfigDict(ser_json_bytes="hex", val_json_bytes="hex")


class Note(_Stored):
    """What a dealer sealed to this site."""

    own_share: bytes
    pair_share: bytes
    group_seed: bytes
    rows: int


class Sum(_Stored):
    """A sum under way. Its secrets are erased when it ends or when the next begins."""

    opening: steps.Advertise
    next_step: str = "advertise"
    channel_seed: bytes = Field(default_factory=masks.new_seed)
    pair_seed: bytes = Field(default_factory=masks.new_seed)
    own_seed: bytes = Field(default_factory=masks.new_seed)
    group_seed: bytes = Field(default_factory=masks.new_seed)
    keys: dict[int, steps.Keys] = {}  # this site's, and from the deal on its peers' too
    transcript: str = ""
    notes: dict[int, Note] = {}  # by dealer
    sealed_key: str = ""  # for CKKS: the first dealer's
    cohort: frozenset[int] = frozenset()
    may_decrypt: bool = False

    def awaits(self, step: steps.Step) -> bool:
        return self.may_decrypt if isinstance(step, steps.Decrypt) else step.step == self.next_step

    @property
    def question(self) -> Question:
        return self.opening.question

    @property
    def group(self) -> Group:
        return Group(self.notes[min(self.notes)].group_seed, self.notes)


class State(_Stored):
    current: Sum | None = None
    released: dict[str, frozenset[int]] = {}  # the cohort of each answer that this site has helped to unmask
    asked: dict[str, str] = {}  # the model that each answer was about

    @classmethod
    def load(cls, context: Context) -> "State":
        stored = context.state.config_records.get(_RECORD)
        return cls.model_validate_json(str(stored["json"])) if stored else cls()

    def save(self, context: Context) -> None:
        context.state[_RECORD] = ConfigRecord({"json": self.model_dump_json()})

    def bound_to(self, question: Question) -> frozenset[int]:
        """The one cohort that may have this answer, if any has had it: sums over two could be subtracted."""
        return self.released.get(_name(question), frozenset())

    def settle_model(self, question: Question) -> bool:
        """Whether this is the first model that the answer was asked about. Probing with many would show patients."""
        model = question.model_dump_json(include={"weights", "calibration"})
        name = digest(model.encode())
        return self.asked.setdefault(_name(question), name) == name

    def release(self, current: Sum) -> None:
        """A bare count binds nobody: it is asked again to find out who is left for the fixed sum that follows it."""
        if current.question.fixed or current.question.weights != digest(NOTHING):
            self.released[_name(current.question)] = current.cohort


def _name(question: Question) -> str:
    """It leaves out the weights, or changing one bit of them would make the same answer a new one."""
    once_a_run = question.fixed or question.topic is Topic.TEST
    return question.topic if once_a_run else f"{question.topic} {question.round}"
