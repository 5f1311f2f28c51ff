"""The things that a coordinator may ask its sites to add up."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from federation.buffers import digest
from federation.plans import Data, Panel, Plan
from inference.evaluation.calibration import Calibration
from inference.evaluation.census import Census
from inference.evaluation.tally import Tally
from inference.examples import Split
from inference.models.layout import Layout
from inference.models.recipes import Strategy
from inference.privacy.head import PrivateHead
from inference.privacy.summary import PrivateSummary
from inference.privacy.tally import PrivateTally
from inference.tasks import TASKS
from inference.training.head import ROWS_PER_DIMENSION, HeadSums
from inference.training.summary import Summary


class Topic(StrEnum):
    """Each is a Flower message type. Under a private plan, the statistics are those of `inference.privacy`."""

    SUMMARY = "query.summary"  # a `Summary`
    COUNT = "query.count"  # training studies
    HEAD = "train.head"  # a `Census`, in case a site has left since the summary, and `HeadSums`
    UPDATE = "train.update"  # the change in weights, and then in SCAFFOLD's control variate, averaged by patients
    VALIDATE = "evaluate.validate"  # a `Tally` of validation patients
    TEST = "evaluate.test"  # a `Tally` of test patients under the run's model, and one under the site's own

    @property
    def category(self) -> str:
        return self.partition(".")[0]

    @property
    def action(self) -> str:
        return self.partition(".")[2]


class Question(Data):
    """Sites sign this, so a sum opens only if all of them answered the same question about the same weights."""

    plan: str  # its hash
    topic: Topic
    round: int = Field(ge=0)  # 0 is the model that the plan builds on
    dimensions: int = Field(default=0, ge=0)  # of the projected features, for the head
    calibration: Calibration | None = None  # for the test
    weights: str = digest(b"")  # of the model that comes with the question

    @property
    def fixed(self) -> bool:
        """Whether a site's answer never changes, so that sums over two groups of sites would give away a site's own."""
        return self.topic in (Topic.SUMMARY, Topic.HEAD)

    @property
    def rows_needed(self) -> int:
        return ROWS_PER_DIMENSION * self.dimensions

    def panel(self, plan: Plan) -> Panel:
        return Panel(keys=plan.keys) if self.topic is Topic.TEST else plan.trainers

    def is_part_of(self, plan: Plan) -> bool:
        head = [1] if plan.recipe.exact_head else []
        rounds: dict[Topic, Sequence[int]] = {
            Topic.SUMMARY: [1],
            Topic.COUNT: head,
            Topic.HEAD: head,
            Topic.UPDATE: range(1 + len(head), plan.rounds + 1),
            Topic.VALIDATE: range(0 if plan.base else 1, plan.rounds + 1),
            Topic.TEST: range(1, plan.rounds + 1),
        }
        if plan.privacy:  # noise hides who is in a Gram matrix, so no count is needed to project it
            rounds |= {Topic.COUNT: [], Topic.VALIDATE: [plan.rounds], Topic.TEST: [plan.rounds]}
        dimensions = range(1, plan.recipe.features + 1) if self.topic is Topic.HEAD and not plan.privacy else [0]
        calibrated = self.calibration is not None and self.calibration.fits(TASKS[plan.task])
        details = self.dimensions in dimensions and (calibrated if self.topic is Topic.TEST else not self.calibration)
        return self.plan == plan.hash and self.round in rounds[self.topic] and details

    def answer_size(self, plan: Plan) -> int:
        """How many statistics a site answers with."""
        task = TASKS[plan.task]
        if plan.privacy:
            releases = {
                Topic.SUMMARY: PrivateSummary(task, plan.recipe, plan.privacy, centers=plan.centers).release,
                Topic.HEAD: PrivateHead(task, plan.recipe.features).release,
                Topic.VALIDATE: PrivateTally(task, Split.VALIDATION).release,
                Topic.TEST: PrivateTally(task, Split.TEST).release,
            }
            return releases[self.topic].size if self.topic in releases else 0
        return {
            Topic.SUMMARY: Summary.size(task, Layout(task, plan.recipe)),
            Topic.COUNT: 1,
            Topic.HEAD: Census.size(task) + HeadSums.size(self.dimensions, len(task.labels)),
            Topic.UPDATE: 0,
            Topic.VALIDATE: Tally.size(task),
            Topic.TEST: 2 * Tally.size(task),
        }[self.topic]

    def update_sizes(self, plan: Plan) -> list[int]:
        """Of each tensor in a site's update. Empty if the answer has none."""
        if self.topic is not Topic.UPDATE:
            return []
        layout = Layout(TASKS[plan.task], plan.recipe)
        return layout.sizes + (layout.sizes[: len(layout.trained)] if plan.recipe.strategy is Strategy.SCAFFOLD else [])

    def weights_size(self, plan: Plan) -> int:
        """How many values come with the question."""
        if self.topic in (Topic.SUMMARY, Topic.COUNT):
            return 0
        return sum(self.update_sizes(plan)) or Layout(TASKS[plan.task], plan.recipe).size


class Figures(Data):
    """`SiteFigures` on the wire."""

    patients: int = Field(ge=0, lt=2**31)
    loss: Annotated[float, Field(ge=0)] | None
    metric: Annotated[float, Field(ge=0)] | None
    epsilon: Annotated[float, Field(ge=0)] | None = None
