"""What a model's outputs mean for one patient, in scores and in words. Needs no torch."""

from collections.abc import Sequence

from inference.errors import Refused
from inference.evaluation.calibration import Answer, Calibration, Calls
from inference.evaluation.census import Census
from inference.evaluation.fitting import FEWEST_PATIENTS
from inference.evaluation.intervals import Figure
from inference.evaluation.vectors import Floats
from inference.results import Finding, Result
from inference.scans import Study, Volume, Weighting
from inference.tasks import Task

FAR_YEARS = 10  # outside the training ages by more than this, a patient gets no score
_YOUNGEST_SHARE = 2 / 3  # nor below this share of the lowest training age: ten years make an adult a child
_URGENCY = ("present", "inconclusive", "absent")


def check_age(training: Census, study: Study) -> tuple[str, ...]:
    """Refuses a patient far outside the training ages, and warns of one just outside."""
    age = study.patient.age
    if age is None or not training.ages:
        return ()
    low, high = training.ages
    said = f"The patient is {int(age)}, and the model was trained on people aged {low} to {high}."
    if not max(low - FAR_YEARS, low * _YOUNGEST_SHARE) <= age <= high + FAR_YEARS:
        advice = "It gives no score so far outside those ages. Use a model that was trained on such patients."
        raise Refused(f"{said} {advice}", study.series)
    return () if low <= age <= high else (f"{said} Its scores are less reliable outside those ages.",)


def check_sequence(training: Census, study: Study) -> tuple[str, ...]:
    sequence = study.scan.weighting if isinstance(study.scan, Volume) else Weighting.UNKNOWN
    if not training.sequences or sequence in (Weighting.UNKNOWN, *training.sequences):
        return ()
    return (f"The model was trained on {_listed(training.sequences)} scans, and may misread this {sequence} scan.",)


def estimate_age(years: float, true_age: float | None, error: Figure | None) -> Result:
    """`error` is the model's mean absolute error on test patients."""
    scores, summary = {"years": round(years, 2)}, f"The estimated brain age is {years:.1f} years"
    if true_age is not None:
        gap = years - true_age
        scores["gap"] = round(gap, 2)
        summary += f", {abs(gap):.1f} {'above' if gap >= 0 else 'below'} the true age"
    usual = f" On healthy people the model is off by {error.value:.1f} years on average." if error else ""
    return Result("done", scores=scores, verdict="estimate", summary=f"{summary}.{usual}")


def judge(task: Task, calibration: Calibration, outputs: Floats) -> Result:
    """From one study's raw outputs."""
    calls = calibration.calls(task, outputs[None])
    called = [(answer, _finding(answer, calls, at)) for at, answer in enumerate(calibration.answers)]
    shown = [one for answer, one in called if answer.offered or not task.multi_label]
    offered = sorted((one for answer, one in called if answer.offered), key=_urgency)
    findings = tuple(one for one in offered if one.label != task.normal)
    is_finding = any(one.call == "present" for one in findings)
    return Result(
        "done",
        scores={one.label: one.score for one in shown},
        verdict="finding" if is_finding else "inconclusive" if calls.inconclusive[0] else "normal",
        summary=_summary(task, offered),
        findings=findings,
        warnings=limits(task, calibration),
    )


def _finding(answer: Answer, calls: Calls, at: int) -> Finding:
    return Finding(
        answer.name,
        round(float(calls.scores[0, at]), 6),
        answer.threshold,
        answer.sensitivity,
        answer.specificity,
        "present" if calls.present[0, at] else "inconclusive" if calls.doubtful[0, at] else "absent",
    )


def _urgency(finding: Finding) -> tuple[int, float]:
    return _URGENCY.index(finding.call), -finding.score / max(finding.threshold, 1e-4)


def _summary(task: Task, offered: list[Finding]) -> str:
    present, unclear = ([one.label for one in offered if one.call == call] for call in _URGENCY[:2])
    if not offered:
        return "Inconclusive: the model was trained on too few patients to give an answer."
    if not task.multi_label:
        if present:
            return f"The model's answer is “{_listed(present)}”."
        return f"Inconclusive: the model cannot decide between {_listed([f'“{label}”' for label in unclear])}."
    if present:
        return f"The model flags {_listed(present)}."
    if unclear:
        return f"Inconclusive: no finding reaches its threshold, but the score is close for {_listed(unclear)}."
    return "No finding reaches its threshold. That does not rule one out."


def limits(task: Task, calibration: Calibration) -> tuple[str, ...]:
    """What a model cannot do for want of patients, in sentences."""
    few = f"fewer than {FEWEST_PATIENTS} training patients"
    left_out = [answer.name for answer in calibration.answers if not answer.offered]
    warnings = [
        f"The model does not tell {_listed(answer.labels)} apart, as it had {few} with one of them."
        for answer in calibration.answers
        if answer.offered and len(answer.labels) > 1
    ]
    if left_out and task.multi_label:
        warnings.append(f"The model does not look for {_listed(left_out)}, of which it had {few}.")
    elif left_out:
        warnings.append(f"The model had {few} in one of its classes, so its scores cannot be relied on.")
    if calibration.patients < FEWEST_PATIENTS:
        warnings.append("The model had too few validation patients to calibrate it, so a score is not a probability.")
    return tuple(warnings)


def _listed(names: Sequence[str]) -> str:
    *others, last = (name.replace("_", " ") for name in names)
    return f"{', '.join(others)} and {last}" if others else last
