"""What passes between the mod and the function of a site's app that it wraps. None of it leaves the process."""

from dataclasses import dataclass

import numpy as np
from flwr.app import Message, RecordDict
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from federation.plans import Data
from federation.questions import Figures
from federation.refusals import Refusal, require
from federation.wire import attach, body_of, buffer_of, pack, values_of

_UPDATE = "update"


class _Body(Data):
    weight: float = Field(ge=0)
    figures: Figures | None


def weights_of(message: Message) -> NDArray[np.float32]:
    """The weights that came with the question, as a view that cannot be written to."""
    values = buffer_of(message.content)
    require(len(values) % 4 == 0, Refusal.MALFORMED)
    weights = values.view("<f4")
    weights.flags.writeable = False
    return weights


def contribution(
    message: Message,
    statistics: ArrayLike,
    update: NDArray[np.float32] | None = None,
    weight: float = 0,
    figures: Figures | None = None,
) -> Message:
    """A site's answer: statistics are summed, and updates are averaged by `weight`. Figures go as they are.

    The update is not copied, and is kept until the next question in case this one is asked again. Leave it unchanged.
    """
    content = pack(_Body(weight=weight, figures=figures), np.asarray(statistics, np.float64))
    if update is not None:
        attach(content, np.asarray(update, np.float32), _UPDATE)
    return Message(content, reply_to=message)


@dataclass(frozen=True, eq=False)
class Contribution:
    statistics: NDArray[np.float64]
    update: NDArray[np.float32]
    weight: float
    figures: Figures | None

    @classmethod
    def read(cls, content: RecordDict, statistics: int, update: int) -> "Contribution":
        """Given the sizes that the question calls for."""
        body = body_of(content, _Body)
        return cls(
            values_of(content, np.float64, statistics),
            values_of(content, np.float32, update, _UPDATE),
            body.weight,
            body.figures,
        )
