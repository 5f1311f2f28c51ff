"""What the coordinator does with the sites' mean update. Needs no torch.

A strategy acts on trained parameters alone. BatchNorm's statistics and integer buffers always take the plain mean.
"""

from collections.abc import Callable
from typing import cast

import numpy as np
from flwr.app import ArrayRecord, Message, MessageType, MetricRecord, RecordDict
from flwr.serverapp.strategy import FedAdam

from inference.models.layout import Layout, Weights
from inference.models.recipes import Recipe, Strategy

# Given the recipe, the step's number from 1, the parameters' mean change, the strategy's state and the mean change to
# what of it the sites were sent. Turns the first of these into the step to take, and updates the state, both in place.
Step = Callable[[Recipe, int, Weights, Weights, Weights], None]


def _average(recipe: Recipe, number: int, change: Weights, state: Weights, state_change: Weights) -> None:
    """FedProx differs from FedAvg only at the sites."""


def _scaffold(recipe: Recipe, number: int, change: Weights, state: Weights, state_change: Weights) -> None:
    """The control variate becomes the mean of those of the sites that answered, so no dropout leaves it stale."""
    state += state_change


def _adam(recipe: Recipe, number: int, change: Weights, state: Weights, state_change: Weights) -> None:
    """Flower's own FedAdam, given the mean as if one site had sent it."""
    adam, (first, second) = FedAdam(eta=recipe.server_rate), state.reshape(2, -1)
    adam.current_arrays, adam.m_t, adam.v_t = {"0": np.zeros_like(change)}, {"0": first}, {"0": second}
    content = RecordDict({"arrays": ArrayRecord([change]), "metrics": MetricRecord({"num-examples": 1})})
    stepped, _ = adam.aggregate_train(number, [Message(content, 2, MessageType.TRAIN)])
    change[:] = cast(ArrayRecord, stepped).to_numpy_ndarrays()[0]
    first[:], second[:] = adam.m_t["0"], adam.v_t["0"]


# Each with the size of its state, in trained parameters.
_STRATEGIES: dict[Strategy, tuple[Step, int]] = {
    Strategy.FEDAVG: (_average, 0),
    Strategy.FEDPROX: (_average, 0),
    Strategy.FEDADAM: (_adam, 2),
    Strategy.SCAFFOLD: (_scaffold, 1),
}


def first_state(recipe: Recipe, layout: Layout) -> Weights:
    return np.zeros(_STRATEGIES[recipe.strategy][1] * layout.trained_size, np.float32)


def advance(recipe: Recipe, layout: Layout, number: int, weights: Weights, mean: Weights, state: Weights) -> Weights:
    """The next weights, in the memory of `mean`. The state is changed in place."""
    change, state_change = np.split(mean, [layout.size])
    _STRATEGIES[recipe.strategy][0](recipe, number, change[: layout.trained_size], state, state_change)
    change[layout.size - layout.fixed_size :] = 0
    change += weights
    layout.mend_buffers(change)
    return change
