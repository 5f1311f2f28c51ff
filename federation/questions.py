"""The four things that a coordinator may ask its sites to add up."""

import math
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from federation.buffers import digest
from federation.plans import Data, Panel, Plan
from inference.models.layout import Layout
from inference.tasks import TASKS
from inference.training.head import ROWS_PER_DIMENSION, HeadSums
from inference.training.metrics import Tally


class Topic(StrEnum):
    """Each is a Flower message type."""

    COUNT = "query.count"  # training studies
    HEAD = "train.head"  # `HeadSums`
    UPDATE = "train.update"  # no statistics: the change in weights, averaged by training patients
    VALIDATE = "evaluate.validate"  # the loss sum of the best model so far, then the new model's `Tally`


class Question(Data):
    """Sites sign this, so a sum opens only if all of them answered the same question about the same weights."""

    plan: str  # its hash
    topic: Topic
    round: int = Field(ge=1)
    dimensions: int = Field(default=0, ge=0)  # of the projected features, for the head
    weights: str = digest(b"")  # of the models that come with the question

    @property
    def fixed(self) -> bool:
        """Whether a site's answer never changes, so that sums over two groups of sites would give away a site's own."""
        return self.topic is Topic.HEAD

    @property
    def rows_needed(self) -> int:
        return ROWS_PER_DIMENSION * self.dimensions

    def panel(self, plan: Plan) -> Panel:
        return plan.trainers

    def is_part_of(self, plan: Plan) -> bool:
        rounds = {Topic.UPDATE: range(2, plan.rounds + 1), Topic.VALIDATE: range(1, plan.rounds + 1)}
        dimensions = range(1, plan.recipe.features + 1) if self.topic is Topic.HEAD else [0]
        return self.plan == plan.hash and self.round in rounds.get(self.topic, [1]) and self.dimensions in dimensions

    def answer_size(self, plan: Plan) -> int:
        """How many statistics a site answers with."""
        task = TASKS[plan.task]
        return {
            Topic.COUNT: 1,
            Topic.HEAD: HeadSums.size(self.dimensions, len(task.labels)),
            Topic.UPDATE: 0,
            Topic.VALIDATE: 1 + Tally.size(len(task.labels)),
        }[self.topic]

    def update_sizes(self, plan: Plan) -> list[int]:
        """Of each tensor in a site's update. Empty if the answer has none."""
        shapes = Layout(TASKS[plan.task], plan.recipe).shapes.values() if self.topic is Topic.UPDATE else []
        return [math.prod(shape) for shape in shapes]


class Figures(Data):
    """`SiteFigures` on the wire."""

    patients: int = Field(ge=0, lt=2**31)
    loss: Annotated[float, Field(ge=0)] | None
    metric: Annotated[float, Field(ge=0, le=1)] | None
