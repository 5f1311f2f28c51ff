"""A recipe is how a task's model is built and trained. Plans and model cards carry it whole. Needs no torch."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field, field_validator

from inference.weights import DINOV2

WIDTHS = {DINOV2: 384}  # the backbones that a recipe may name, with the size of one token


class ColourMap(StrEnum):
    GRAY = "gray"
    JET = "jet"
    VIRIDIS = "viridis"


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    backbone: str = DINOV2
    apply_mask: bool = True  # black out what lies outside SAM's mask
    colour_map: ColourMap = ColourMap.GRAY
    tuned_blocks: int = Field(default=2, ge=1, le=12)  # how many of the last blocks get adapters
    rank: int = Field(default=8, ge=1, le=64)
    adapter_rate: float = Field(default=1e-3, ge=0, le=1)  # Adam's learning rates
    head_rate: float = Field(default=2e-5, ge=0, le=1)
    batch: int = Field(default=8, ge=1, le=256)  # studies a step
    slices: int = Field(default=4, ge=1, le=64)  # the most slices of one study in a step
    steps: int = Field(
        default=200, ge=1, le=100_000
    )  # a round is one pass over a site's studies, or this many steps if fewer

    @field_validator("backbone")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in WIDTHS:
            raise ValueError("this version of Wardround has no such backbone")
        return name

    @property
    def features(self) -> int:
        """How many values describe a slice: the class token and the mean patch token."""
        return 2 * WIDTHS[self.backbone]
