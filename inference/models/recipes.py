"""A recipe is how a task's model is built and trained. Plans and model cards carry it whole. Needs no torch."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from inference.models.architectures import ARCHITECTURES, Architecture, Family
from inference.weights import DINOV2

MOST_ROUNDS = 200


class ColourMap(StrEnum):
    GRAY = "gray"
    JET = "jet"
    VIRIDIS = "viridis"


class Strategy(StrEnum):
    FEDAVG = "fedavg"
    FEDPROX = "fedprox"
    FEDADAM = "fedadam"
    SCAFFOLD = "scaffold"


class Optimizer(StrEnum):
    ADAM = "adam"
    SGD = "sgd"


class Decay(StrEnum):
    NONE = "none"
    COSINE = "cosine"  # to zero over the run
    STEPPED = "stepped"  # by a tenth every five epochs


class Balance(StrEnum):
    """What a site does about its own mix of labels."""

    NONE = "none"
    WEIGHTS = "weights"  # each class weighs the same in its loss
    PRIOR = "prior"  # its logits are shifted by how its mix differs from the federation's, so it need not learn that


@dataclass(frozen=True)
class Stretch:
    """Where a round lies among a run's rounds of descent."""

    index: int  # from 0
    count: int


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str = Field(default="default", pattern="^(default|published)$")  # the task's recipe that this started from

    backbone: str = DINOV2  # empty for a table
    columns: tuple[Annotated[str, Field(max_length=80)], ...] = Field(default=(), max_length=1000)  # a table's measures
    apply_mask: bool = True  # black out what lies outside SAM's mask
    colour_map: ColourMap = ColourMap.GRAY
    pixels: int = Field(default=224, ge=32, le=512)  # a side, as a convolutional network sees a slice
    frozen: bool = False  # whether a convolutional network stays as it was pretrained
    hidden: int = Field(default=128, ge=0, le=1024)  # units of the probe, or of a dense layer before the head

    exact_head: bool = True  # whether round 1 solves the head from sums
    rounds: int = Field(default=20, ge=1, le=MOST_ROUNDS)  # unless a plan gives another number
    patience: int = Field(
        default=10, ge=0, le=MOST_ROUNDS
    )  # stop after this many rounds with no better model; 0: never
    strategy: Strategy = Strategy.FEDAVG
    proximal: float = Field(default=0.01, ge=0, le=100)  # FedProx's μ
    server_rate: float = Field(default=0.01, gt=0, le=10)  # FedAdam's η

    epochs: int = Field(default=1, ge=1, le=1000)  # a round
    steps: int = Field(default=10**8, ge=1, le=10**8)  # a round ends after this many, whatever its epochs
    batch: int = Field(default=16, ge=1, le=1024)  # slices, or a table's rows
    optimizer: Optimizer = Optimizer.ADAM
    rate: float = Field(default=0.012, ge=0, le=1)
    head_rate: float = Field(default=6e-5, ge=0, le=1)  # of a head that was solved, which the full rate would undo
    decay: Decay = Decay.COSINE
    weight_decay: float = Field(default=0.05, ge=0, le=10)
    dropout: float = Field(default=0.1, ge=0, lt=1)
    augment: bool = True  # a probe sees a random part of the patches; a convolutional network, flips and rotations
    balance: Balance = Balance.PRIOR

    @field_validator("backbone")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in ARCHITECTURES:
            raise ValueError("this version of Wardround has no such backbone")
        return name

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        family = self.architecture.family
        if (family is Family.LINEAR) != bool(self.columns):
            raise ValueError("a recipe needs either a backbone or a table's columns")
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("a column is named twice")
        if family is Family.CONVNET and self.exact_head:
            raise ValueError("the head of a convolutional network cannot be solved exactly")
        if family is Family.PROBE and not self.hidden:
            raise ValueError("a probe needs hidden units")
        return self

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[self.backbone]

    @property
    def features(self) -> int:
        """How many fixed values describe a slice or a row. A convolutional network has none."""
        return self.architecture.features or len(self.columns)

    def with_changes(self, **changes: Any) -> Self:
        """Checked, which `model_copy` is not."""
        return self.model_validate(self.model_dump() | changes)

    def builds_like(self, other: "Recipe") -> bool:
        """Whether a model of one recipe can be trained on under the other."""
        network = {"backbone", "columns", "apply_mask", "colour_map", "pixels", "frozen", "hidden", "exact_head"}
        return self.model_dump(include=network) == other.model_dump(include=network)
