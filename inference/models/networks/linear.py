"""A linear model on the z-scores of a table's measures."""

import math

import torch
from torch import Tensor

from inference.errors import Refused
from inference.models.networks import Encoded, Tensors, head, standardized
from inference.models.recipes import Recipe
from inference.prepared import Prepared

MOST_MISSING = 0.1  # of the columns, in a study that is scored
_NAMED = 8


def check_measures(recipe: Recipe, prepared: Prepared) -> tuple[str, ...]:
    """Warnings about the measures that a study lacks. One that lacks too many is refused."""
    missing = [column for column in recipe.columns if column not in prepared.measures]
    if not missing:
        return ()
    named = ", ".join(missing[:_NAMED]) + (f" and {len(missing) - _NAMED} more" if len(missing) > _NAMED else "")
    if len(missing) > MOST_MISSING * len(recipe.columns):
        raise Refused(f"The model needs measures that this study lacks: {named}. Send the tables that hold them.")
    return (f"The training patients' mean stands in for what this study lacks: {named}.",)


class Network:
    cache_key = None

    def __init__(self, recipe: Recipe) -> None:
        self._columns = recipe.columns

    def warm(self) -> None:
        pass

    def encode(self, prepared: Prepared) -> Encoded:
        return {"features": torch.tensor([[prepared.measures.get(column, math.nan) for column in self._columns]])}

    def logits(self, encoded: Encoded, tensors: Tensors, *, training: bool = False) -> Tensor:
        return head(standardized(encoded["features"], tensors), tensors)

    def explain(self, encoded: Encoded, tensors: Tensors) -> tuple[Tensor, None]:
        return self.logits(encoded, tensors), None
