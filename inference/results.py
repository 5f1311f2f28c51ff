"""The answer to a study, in the one shape that the command line, the API and the pages share."""

from dataclasses import dataclass, field
from typing import Literal

from inference.scans import Patient, Series

NOTICE = "Research use only. Not for diagnosis or treatment."


@dataclass(frozen=True)
class Finding:
    """One score against its threshold."""

    label: str
    score: float
    threshold: float
    sensitivity: float | None  # at that threshold, on the federation's validation patients
    specificity: float | None
    call: Literal["present", "absent", "inconclusive"]


@dataclass(frozen=True)
class Result:
    status: Literal["done", "refused", "failed"]
    reason: str | None = None  # why there are no scores
    scores: dict[str, float] = field(default_factory=dict)  # by label, each from 0 to 1; for brain age, in years
    verdict: Literal["finding", "inconclusive", "normal", "estimate"] | None = None
    summary: str = ""  # the verdict in a sentence
    findings: tuple[Finding, ...] = ()  # every label that is offered, but for the normal one; the most pressing first
    warnings: tuple[str, ...] = ()
    model: str | None = None  # its version
    worst_slice: int | None = None  # from 0, among the prepared slices, for a task that is decided by its worst
    notice: str = NOTICE


@dataclass(frozen=True)
class Outcome:
    """A result, with what was learned of the study on the way to it."""

    result: Result
    series: tuple[Series, ...] = ()
    patient: Patient | None = None
    prepared: str = ""  # the name of the file that holds what the model saw
    slices: int = 0
    heat: str = ""  # the name of the file that holds its heat map
    oriented: bool = False  # whether the slices are known to be axial, face up, with the patient's right on the left
