"""A plan is all that a run may do. A site admin approves it by its hash. Needs neither torch nor Flower."""

import hashlib
from enum import StrEnum
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from inference import prepared
from inference.models.recipes import MOST_ROUNDS, Recipe, Strategy, Stretch
from inference.privacy.terms import Privacy
from inference.privacy.usual import Usual
from inference.tasks import TASKS

MINIMUM_PATIENTS = 10  # a site with fewer takes no part


class Data(BaseModel):
    """What crosses between installations: checked when it is read, and never changed."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Member(Data):
    node: int = Field(ge=2)  # the site's Flower node id; Flower keeps 1 for the server
    name: str = Field(max_length=100)
    key: str = Field(pattern="^[0-9a-f]{64}$")  # its public signing key
    evaluates_only: bool = False  # an external test set: all its patients test the model, and none trains or picks it


class Panel(Data):
    """The sites that a sum is asked of."""

    keys: dict[int, str]  # their public signing keys, by node

    @property
    def threshold(self) -> int:
        """How many of them must answer before the sum may be unmasked."""
        return min(len(self.keys), max(3, len(self.keys) // 2 + 1))


class Aggregation(StrEnum):
    MASKED = "masked"
    ENCRYPTED = "encrypted"  # updates are added under CKKS; all else is masked


class Plan(Data):
    run: str  # the run's UUID, so that an approval holds for one run alone
    task: str
    rounds: int = Field(ge=1, le=MOST_ROUNDS)  # the first solves the head, if the recipe does that
    roster: tuple[Member, ...] = Field(min_length=1)
    recipe: Recipe = Field(default_factory=lambda plan: TASKS[plan["task"]].recipe)
    aggregation: Aggregation = Aggregation.MASKED
    base: str = Field(default="", pattern="^[0-9a-f]{0,64}$")  # the version of the model to build on; empty starts over
    siloed: bool = True  # whether each site also trains a model alone, to show beside the federated one
    trial: bool = False  # its model is never served
    privacy: Privacy | None = None  # differential privacy for each patient, which each site gives by itself
    preprocessing: int = prepared.VERSION

    @field_validator("task")
    @classmethod
    def _known(cls, task: str) -> str:
        if task not in TASKS:
            raise ValueError("this version of Wardround has no such task")
        return task

    @field_validator("roster")
    @classmethod
    def _distinct(cls, roster: tuple[Member, ...]) -> tuple[Member, ...]:
        if not len(roster) == len({member.node for member in roster}) == len({member.key for member in roster}):
            raise ValueError("a site is on the roster twice")
        if all(member.evaluates_only for member in roster):
            raise ValueError("at least one site must train")
        return roster

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if not TASKS[self.task].takes(self.recipe):
            raise ValueError("a table task needs a recipe with columns, and an imaging task one with a backbone")
        averages = self.recipe.strategy in (Strategy.FEDAVG, Strategy.FEDPROX)
        if self.aggregation is Aggregation.ENCRYPTED and not averages:
            raise ValueError("encrypted aggregation works with FedAvg and FedProx only")
        return self

    @model_validator(mode="after")
    def _can_be_private(self) -> Self:
        if not self.privacy:
            return self
        if self.siloed:
            raise ValueError("a private plan has no siloed models, since their figures would hold no noise")
        if self.recipe.strategy is Strategy.SCAFFOLD:
            raise ValueError("a private plan works with FedAvg, FedProx and FedAdam only")
        Usual.of(self.recipe, self.privacy)
        return self

    @property
    def head_from_errors(self) -> bool:
        """Whether the head is solved as a step from the model that is there, which for age may be an empty one."""
        return bool(self.base) or TASKS[self.task].estimates_age

    @property
    def centers(self) -> bool:
        """Whether the run has features to center, which a model that it builds on has done already."""
        return bool(self.recipe.features) and not self.base

    def stretch(self, round_number: int) -> Stretch:
        return Stretch(round_number - 1 - self.recipe.exact_head, self.rounds - self.recipe.exact_head)

    @property
    def keys(self) -> dict[int, str]:
        """The roster's public signing keys, by node."""
        return {member.node: member.key for member in self.roster}

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    @property
    def terms(self) -> str:
        """The hash of all but the roster, which is the one part that can be amended while a run is under way."""
        return hashlib.sha256(self.model_dump_json(exclude={"roster"}).encode()).hexdigest()

    @property
    def trainers(self) -> Panel:
        return Panel(keys={member.node: member.key for member in self.roster if not member.evaluates_only})

    @property
    def threshold(self) -> int:
        """How many sites a round needs."""
        return self.trainers.threshold

    def node_of(self, key: str) -> int:
        for member in self.roster:
            if member.key == key:
                return member.node
        raise ValueError("This site's key is not on the plan's roster. Ask the coordinator for a plan that names it.")

    def what_leaves(self) -> list[str]:
        """What the coordinator learns from a site under this plan, in sentences for the admin who approves it."""
        return [
            *(self._noisy_sums(self.privacy) if self.privacy else self._exact_sums()),
            "The finished model stays at the coordinator."
            if self.trial
            else "The finished model goes to every site of the federation, also those that are not on the roster.",
            "No scan, patient id, file name or patient's label is sent.",
        ]

    def _noisy_sums(self, privacy: Privacy) -> list[str]:
        recipe = self.recipe
        sums = {
            "how many patients this site trains on, by label, sex, age band and sequence": True,
            "each feature's total, which centers it": self.centers,
            "totals of features and their products, by label, from which the model's head is solved": recipe.exact_head,
            "this site's change to the model, in each round of training": self.rounds > recipe.exact_head,
            "counts and coarse histograms of scores, once of validation patients and once of test patients": True,
        }
        base = f"The guarantee is for this run. It does not cover what model {self.base} has learned already."
        return [
            f"The run is differentially private for each patient, with {privacy}. This site adds all the noise for "
            "that itself, so it holds against the coordinator and all other sites together. Enrolling charges this ε "
            "to the dataset's privacy budget.",
            *(f"Added into a masked sum, with noise: {what}." for what, sent in sums.items() if sent),
            "Seen as this site's own: its number of training patients, with noise, and when it answers. No noise "
            f"hides how long it takes, or that it has {MINIMUM_PATIENTS} patients or more.",
            *([base] if self.base else []),
        ]

    def _exact_sums(self) -> list[str]:
        recipe, metric = self.recipe, "mean error" if TASKS[self.task].estimates_age else "AUROC"
        sums = {
            "how many patients this site trains on, by label, sex, age band and sequence": True,
            "each feature's total and sum of squares, which standardize it": recipe.features,
            "totals of features and their products, by label, from which the model's head is solved. They are "
            "released for one group of sites only": recipe.exact_head,
            "this site's change to the model, in each round of training": self.rounds > recipe.exact_head,
            "counts and histograms of scores, also by sex and age band: of this site's validation patients in each "
            "round, and of its test patients at the end": True,
        }
        return [
            *(f"Added into a sum: {what}." for what, sent in sums.items() if sent),
            f"Seen as this site's own: its number of patients, its loss and {metric} in each round and in the test, "
            "and when it answers.",
            "If a site drops out between two sums, their difference can show its counts and its features' means.",
            self._who_can_read_a_sum(),
            "If this dataset was in an earlier run with other sites, the coordinator can subtract one run's totals "
            "from the other's and learn the part of a site that was in only one. Approving this plan allows that.",
        ]

    def _who_can_read_a_sum(self) -> str:
        if len(self.trainers.keys) == 1:
            return (
                "One site trains alone in this plan, so masking hides nothing: those sums are its own figures, "
                "and the coordinator reads them."
            )
        if len(self.trainers.keys) == 2:
            return (
                "With only two sites, the other site can subtract its own part from a sum or from the model and learn "
                "this site's part. The run waits whenever either site is away."
            )
        return (
            f"Sums are masked, and the coordinator can read one only if it covers at least {self.threshold} of the "
            f"{len(self.trainers.keys)} sites. The other sites learn how many studies this site trains on."
        )
