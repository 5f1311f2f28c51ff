"""The guarantee that a plan asks for and a card records."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

LEAST_EPSILON, MOST_EPSILON = 0.1, 50.0
LEAST_DELTA, MOST_DELTA = 1e-12, 1e-5
DELTA = 1e-6  # well under one over the patients of the largest site

Column = Annotated[str, Field(max_length=80)]
Size = tuple[Annotated[float, Field(ge=-1e12, le=1e12)], Annotated[float, Field(ge=1e-9, le=1e12)]]


class Privacy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    epsilon: float = Field(ge=LEAST_EPSILON, le=MOST_EPSILON)
    delta: float = Field(default=DELTA, ge=LEAST_DELTA, le=MOST_DELTA)
    usual: dict[Column, Size] = Field(default={}, max_length=1000)  # a column's public mean and deviation, roughly

    def __str__(self) -> str:
        return f"ε = {self.epsilon:g}, δ = {self.delta:g}"
