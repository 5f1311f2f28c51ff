"""All that the coordinator knows of a run, saved after each sum that it could not ask for again."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from safetensors import safe_open
from safetensors.numpy import save

from federation.plans import Plan
from federation.reports import RoundReport
from inference.files import write_atomically
from inference.models.layout import Weights


class Trained(BaseModel):
    """The outcome of one round's training."""

    round: int
    cohort: tuple[int, ...]
    sites: frozenset[int]  # all that have contributed up to this round
    patients: int  # the most that one round has trained on
    validators: tuple[int, ...] = ()
    metric: float | None = None


class Checkpoint(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    plan: str  # the hash of its terms
    finished: int = 0  # rounds that were trained and validated
    head_cohort: tuple[int, ...] = ()  # the sites asked to unmask the head, which may now refuse any other group
    volumes: int = 0  # how many of the head's patients had whole volumes
    latest: Trained | None = None
    best: Trained | None = None
    unannounced: RoundReport | None = None
    latest_weights: Weights = Field(default=np.zeros(0, np.float32), exclude=True)
    best_weights: Weights = Field(default=np.zeros(0, np.float32), exclude=True)

    @classmethod
    def open(cls, path: Path, plan: Plan) -> "Checkpoint":
        if not path.exists():
            return cls(plan=plan.terms)
        with safe_open(path, "numpy") as file:
            checkpoint = cls.model_validate_json(file.metadata()["checkpoint"])
            checkpoint.latest_weights, checkpoint.best_weights = file.get_tensor("latest"), file.get_tensor("best")
        if checkpoint.plan != plan.terms:
            raise ValueError(f"{path.parent} holds a run of another plan. Give each run a folder of its own.")
        return checkpoint

    def save(self, path: Path) -> None:
        tensors = {"latest": self.latest_weights, "best": self.best_weights}
        write_atomically(path, save(tensors, metadata={"checkpoint": self.model_dump_json()}))
