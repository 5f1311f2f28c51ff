"""From a model's raw outputs to scores that mean what they say, and from those to calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator
from scipy.special import expit, log_expit

from inference.evaluation.vectors import Floats
from inference.tasks import Task

Share = Annotated[float, Field(ge=0, le=1)]


class Answer(BaseModel):
    """One thing that a model can say: a label, or several that it has too few patients to tell apart."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    labels: tuple[Annotated[str, Field(max_length=80)], ...] = Field(min_length=1, max_length=64)
    offered: bool = True  # false with too few training patients: it is then never called present
    scale: float = Field(default=1, ge=1e-3, le=1e3)  # calibrated log odds are scale * raw + shift
    shift: float = Field(default=0, ge=-1e4, le=1e4)
    threshold: Share = 0.5  # present from this score on
    doubt: Share = 0.5  # absent below this score, and inconclusive between the two
    sensitivity: Share | None = None  # at the threshold, on validation patients
    specificity: Share | None = None

    @model_validator(mode="after")
    def _check_zone(self) -> Self:
        if self.doubt > self.threshold:
            raise ValueError("The inconclusive zone must lie below the threshold.")
        return self

    @property
    def name(self) -> str:
        return " or ".join(self.labels)


@dataclass(frozen=True, eq=False)
class Calls:
    """Each array is (studies, answers)."""

    scores: Floats
    present: NDArray[np.bool_]
    doubtful: NDArray[np.bool_]

    @property
    def inconclusive(self) -> NDArray[np.bool_]:
        """(studies,)"""
        return np.asarray(self.doubtful.any(axis=1) & ~self.present.any(axis=1))


class Calibration(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    answers: tuple[Answer, ...] = Field(max_length=64)  # each label is in one; none for a task that estimates age
    patients: int = Field(default=0, ge=0)  # the validation patients that it was fitted on

    @classmethod
    def identity(cls, task: Task) -> Self:
        return cls(answers=() if task.estimates_age else tuple(Answer(labels=(label,)) for label in task.labels))

    def fits(self, task: Task) -> bool:
        """To be asked of one that was read from a file or a message."""
        labels = sorted(label for answer in self.answers for label in answer.labels)
        if task.estimates_age:
            return not labels
        apart = [answer.labels for answer in self.answers if task.multi_label or task.normal in answer.labels]
        return labels == sorted(task.labels) and all(len(own) == 1 for own in apart)

    def members(self, task: Task) -> NDArray[np.bool_]:
        """(answers, labels)"""
        if not self.fits(task):
            raise ValueError(f"This calibration is not one for {task.name}.")
        return membership(task, [answer.labels for answer in self.answers])

    def apply(self, task: Task, outputs: Floats) -> Floats:
        """Calibrated outputs, of the same shape and kind as the raw ones."""
        if task.estimates_age:
            return outputs
        members = self.members(task)
        scales, shifts = np.array([(answer.scale, answer.shift) for answer in self.answers]).T
        odds = scales * log_odds(task, outputs, members) + shifts
        if task.multi_label:
            return odds @ members
        return outputs + (log_expit(odds) - _pooled(outputs, members)) @ members

    def calls(self, task: Task, outputs: Floats) -> Calls:
        """From raw outputs. Of classes that exclude each other, one is present if it alone reaches its threshold."""
        scores = expit(log_odds(task, self.apply(task, outputs), self.members(task)))
        offered = np.array([answer.offered for answer in self.answers])
        present = offered & (scores >= [answer.threshold for answer in self.answers])
        doubtful = scores >= [answer.doubt for answer in self.answers]
        if task.multi_label:
            return Calls(scores, present, offered & doubtful & ~present if offered.any() else np.ones_like(present))
        settled = present.sum(axis=1, keepdims=True) == 1
        leading = scores >= np.sort(scores, axis=1)[:, -2:-1]  # the two highest
        return Calls(scores, present & settled, (doubtful | leading) & ~settled)


def membership(task: Task, sets: Sequence[tuple[str, ...]]) -> NDArray[np.bool_]:
    """(sets, labels)"""
    return np.array([[label in labels for label in task.labels] for labels in sets], dtype=bool)


def log_odds(task: Task, outputs: Floats, members: NDArray[np.bool_]) -> Floats:
    """Of each set of labels against all others: (studies, sets)."""
    if task.multi_label:
        return outputs @ members.T
    return _pooled(outputs, members) - _pooled(outputs, ~members)


def _pooled(logits: Floats, members: NDArray[np.bool_]) -> Floats:
    return np.stack([np.logaddexp.reduce(logits[:, row], axis=1) for row in members], axis=1)
