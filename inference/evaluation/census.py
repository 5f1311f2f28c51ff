"""Who a model was trained on, in counts that add up across sites."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field

from inference.evaluation.vectors import NOBODY, SEXES, Floats, Shapes, cut_up, length, shares, truths
from inference.examples import Example
from inference.scans import Weighting
from inference.tasks import Task

VOLUME = 8  # slices: from this many on, a study is a whole volume
AGE_STEP = 5  # years in a bin of the age histogram
AGE_BINS = 21  # the last is for 100 and over

_SEQUENCES = tuple(weighting for weighting in Weighting if weighting is not Weighting.UNKNOWN)
_OUTLIERS = 0.005  # of the patients, at each end: a mistyped age must not widen the training ages

Count = Annotated[float, Field(ge=0)]  # fractional where a patient's studies differ


class Census(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    studies: int = Field(ge=0)
    patients: int = Field(ge=0)
    volumes: Count  # patients with whole volumes
    by_label: dict[str, Count]  # empty for a task that estimates age
    by_sex: dict[str, Count]  # these three leave out the patients of whom it is not known
    by_sequence: dict[Weighting, Count]
    by_age: tuple[Count, ...] = Field(min_length=AGE_BINS, max_length=AGE_BINS)

    @classmethod
    def of(cls, task: Task, examples: Sequence[Example]) -> Self:
        share = shares(examples)
        ages = np.array([-1 if one.age is None else min(one.age // AGE_STEP, AGE_BINS - 1) for one in examples])
        sums: list[ArrayLike] = [
            np.array([len(examples), share.sum(), share @ [one.slices >= VOLUME for one in examples]]),
            share @ truths(task, examples)[:, : len(_labels(task))],
            [share @ [one.sex == sex for one in examples] for sex in SEXES],
            [share @ [one.weighting == sequence for one in examples] for sequence in _SEQUENCES],
            share @ (ages[:, None] == np.arange(AGE_BINS)),
        ]
        return cls.from_vector(task, np.concatenate(sums))

    @staticmethod
    def size(task: Task) -> int:
        return length(_shapes(task))

    @classmethod
    def from_vector(cls, task: Task, vector: Floats) -> Self:
        """Rounded, so that thirds add up to whole patients. A count that added noise made negative is zero."""
        parts = {name: part.clip(0).round(6).tolist() for name, part in cut_up(vector, _shapes(task)).items()}
        studies, patients, volumes = parts["totals"]
        return cls(
            studies=round(studies),
            patients=round(patients),
            volumes=volumes,
            by_label=dict(zip(_labels(task), parts["labels"], strict=True)),
            by_sex=dict(zip(SEXES, parts["sexes"], strict=True)),
            by_sequence=dict(zip(_SEQUENCES, parts["sequences"], strict=True)),
            by_age=parts["ages"],
        )

    def vector(self) -> Floats:
        counts = [*self.by_label.values(), *self.by_sex.values(), *self.by_sequence.values(), *self.by_age]
        return np.array([self.studies, self.patients, self.volumes, *counts], dtype=np.float64)

    def __add__(self, other: "Census") -> "Census":
        return Census(
            studies=self.studies + other.studies,
            patients=self.patients + other.patients,
            volumes=self.volumes + other.volumes,
            by_label={label: count + other.by_label[label] for label, count in self.by_label.items()},
            by_sex={sex: count + other.by_sex[sex] for sex, count in self.by_sex.items()},
            by_sequence={name: count + other.by_sequence[name] for name, count in self.by_sequence.items()},
            by_age=tuple(ours + theirs for ours, theirs in zip(self.by_age, other.by_age, strict=True)),
        )

    @property
    def ages(self) -> tuple[int, int] | None:
        """The training ages, from and to, or None unless most patients' ages are known."""
        running = np.cumsum(self.by_age)
        if running[-1] <= max(self.patients / 2, NOBODY):
            return None
        first, last = np.searchsorted(running, running[-1] * np.array([_OUTLIERS, 1 - _OUTLIERS]))
        return int(first) * AGE_STEP, (int(last) + 1) * AGE_STEP

    @property
    def sequences(self) -> tuple[Weighting, ...]:
        """The sequences trained on, or none unless most patients' sequences are known."""
        known = sum(self.by_sequence.values())
        if known <= self.patients / 2:
            return ()
        return tuple(name for name, count in self.by_sequence.items() if count >= min(10, known / 10))


def _labels(task: Task) -> tuple[str, ...]:
    return () if task.estimates_age else task.labels


def _shapes(task: Task) -> Shapes:
    return {
        "totals": (3,),
        "labels": (len(_labels(task)),),
        "sexes": (len(SEXES),),
        "sequences": (len(_SEQUENCES),),
        "ages": (AGE_BINS,),
    }
