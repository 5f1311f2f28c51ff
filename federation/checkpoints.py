"""All that is known of a run, saved after each sum that could not be asked for again."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from federation.plans import Plan
from federation.questions import Figures, Topic
from federation.reports import RoundReport
from inference.evaluation.calibration import Calibration
from inference.evaluation.census import Census
from inference.files import write_atomically
from inference.models.layout import Weights

BASE_FILE = "base.safetensors"  # whoever starts a run puts the model that its plan builds on here
_FILE = "checkpoint.json"


class Trained(BaseModel):
    """A round's model. Round 0's is the one that the run starts from."""

    round: int
    cohort: tuple[int, ...]
    sites: frozenset[int]  # all that have contributed up to this round
    figures: dict[int, Figures] | None = None  # of the sites that validated it; None until they have
    loss: float | None = None
    metric: float | None = None
    calibration: Calibration | None = None


class Checkpoint(BaseModel):
    """Weights lie beside it in files of their own, so that only the newest need be in memory."""

    folder: Path = Field(default=Path(), exclude=True)
    terms: str  # the plan's
    finished: int = 0  # rounds that were trained and validated
    cohorts: dict[Topic, tuple[int, ...]] = {}  # asked to unmask a fixed sum, and so may refuse any other group
    census: Census | None = None
    start: Trained | None = None
    latest: Trained | None = None
    best: Trained | None = None
    unannounced: RoundReport | None = None

    @classmethod
    def open(cls, folder: Path, plan: Plan) -> "Checkpoint":
        if not (folder / _FILE).exists():
            return cls(folder=folder, terms=plan.terms)
        checkpoint = cls.model_validate_json((folder / _FILE).read_bytes())
        if checkpoint.terms != plan.terms:
            raise ValueError(f"{folder} holds a run of another plan. Give each run a folder of its own.")
        checkpoint.folder = folder
        return checkpoint

    def save(self) -> None:
        write_atomically(self.folder / _FILE, self.model_dump_json().encode())
        needed = {str(model.round) for model in (self.latest, self.best) if model}
        for file in self.folder.glob("*.f32"):
            if file.stem.rpartition("-")[2] not in needed:
                file.unlink()

    def advance(self, model: Trained, weights: Weights, strategy: Weights) -> None:
        for name, values in {"weights": weights, "strategy": strategy}.items():
            write_atomically(self.folder / f"{name}-{model.round}.f32", values.astype("<f4", copy=False).data)
        self.latest = model
        self.save()

    def weights(self, model: Trained) -> Weights:
        return np.fromfile(self.folder / f"weights-{model.round}.f32", "<f4")

    def strategy(self, model: Trained) -> Weights:
        """The strategy's state after that round."""
        return np.fromfile(self.folder / f"strategy-{model.round}.f32", "<f4")
