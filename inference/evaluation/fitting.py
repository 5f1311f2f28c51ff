"""Fitting a calibration from sums alone. With few validation patients it stays near the model's own scores."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from inference.evaluation import histograms
from inference.evaluation.calibration import Answer, Calibration
from inference.evaluation.census import Census
from inference.evaluation.tally import Tally, label_sets
from inference.evaluation.vectors import Floats
from inference.tasks import Task

FEWEST_PATIENTS = 10  # in training, for a label to be offered on its own

_FEWEST_FOR_A_RATE = 3  # validation patients, for a sensitivity or a specificity to be stated
_DEFAULTS_WEIGHT = 20  # the defaults count as this many validation patients

# Prior standard deviations. A class's own shift changes which class leads, so it is held tightest.
_LOG_SCALE_SD, _SHARED_SHIFT_SD, _CLASS_SHIFT_SD = 0.6, 3.0, 0.35
_STRAY = 3e-4  # the least chance of any outcome, so that a few wrong labels or noised counts cannot flatten all scores

_INCONCLUSIVE = 0.06  # the share of validation patients that thresholds of classes may leave without an answer
_HIGHEST_LEVEL = 0.75  # a level is the threshold of a class among equally common ones

_RAREST_FLAG = 0.02  # the share of films that even the rarest finding is flagged on
_ZONE = 1.3  # a finding is present or inconclusive this many times as often as it is present


def fit_calibration(task: Task, validation: Tally, training: Census) -> Calibration:
    """`validation` is a tally of raw outputs."""
    if task.estimates_age:
        return Calibration(answers=(), patients=validation.patients)
    sets = _offered_sets(task, training)
    counts = np.array([_patients(training, labels) for labels in sets])
    priors = np.clip((counts + 0.5) / (training.patients + 1), 1e-4, 1 - 1e-4)
    pairs = validation.sums["scores"][[label_sets(task).index(labels) for labels in sets]]
    if task.multi_label:
        scales, shifts = np.concatenate([_platt(pair[None]) for pair in pairs], axis=1)
    else:
        scales, shifts = _platt(pairs)
    edges = scales[:, None] * histograms.edges(pairs.shape[-1]) + shifts[:, None]  # calibrated log odds
    if task.multi_label:
        thresholds, doubts = np.array([_finding_zone(*one) for one in zip(pairs, edges, priors, strict=True)]).T
        offered = counts >= FEWEST_PATIENTS
    else:
        thresholds = _class_thresholds(pairs, edges, priors, sets.index((task.normal,)))
        doubts = logit(expit(thresholds) / 3)
        offered = np.full(len(sets), counts.min() >= FEWEST_PATIENTS)  # a class is told only from the others
    answers = []
    for at, labels in enumerate(sets):
        false_alarms, sensitivity = (_rate_above(row, edges[at], thresholds[at]) for row in pairs[at])
        answers.append(
            Answer(
                labels=labels,
                offered=bool(offered[at]),
                scale=scales[at],
                shift=shifts[at],
                threshold=round(float(expit(thresholds[at])), 4),
                doubt=round(float(expit(doubts[at])), 4),
                sensitivity=sensitivity,
                specificity=None if false_alarms is None else round(1 - false_alarms, 4),
            )
        )
    return Calibration(answers=tuple(answers), patients=validation.patients)


def _patients(training: Census, labels: tuple[str, ...]) -> float:
    return round(sum(training.by_label[label] for label in labels), 3)


def _offered_sets(task: Task, training: Census) -> list[tuple[str, ...]]:
    """A rare class joins the rarest other finding; a rare stage, its rarer neighbor. Never the normal class."""
    sets: list[tuple[str, ...]] = [(label,) for label in task.labels]
    if task.multi_label:
        return sets
    staged = task.labels[0] == task.normal  # stages are listed in order, from the normal one
    while len(sets) > 2:
        rarest, *others = sorted((one for one in sets if one != (task.normal,)), key=lambda s: _patients(training, s))
        if _patients(training, rarest) >= FEWEST_PATIENTS:
            break
        partner = next(one for one in others if not staged or abs(sets.index(one) - sets.index(rarest)) == 1)
        sets[sets.index(partner)] = tuple(label for label in task.labels if label in rarest + partner)
        sets.remove(rarest)
    return sets


def _platt(pairs: Floats) -> Floats:
    """Scales and shifts, (2, pairs), for one finding or for classes that exclude each other, which share a scale."""
    used = pairs.sum(axis=(0, 1)) > 0
    odds = histograms.centers(pairs.shape[-1])[used]
    pairs = pairs[..., used] / min(len(pairs), 2)  # a mistake between classes shows in two of their pairs
    lacking, having = pairs[:, 0], pairs[:, 1]
    sds = np.array([_LOG_SCALE_SD, _SHARED_SHIFT_SD, *[_CLASS_SHIFT_SD] * len(pairs)])

    def loss(guess: Floats) -> tuple[float, Floats]:
        scaled = np.exp(guess[0]) * odds
        fitted = scaled + guess[1] + guess[2:, None]
        yes, no = expit(fitted), expit(-fitted)
        value = -(having * np.log(yes + _STRAY) + lacking * np.log(no + _STRAY)).sum()
        slopes = yes * no * (lacking / (no + _STRAY) - having / (yes + _STRAY))
        gradient = np.array([(slopes * scaled).sum(), slopes.sum(), *slopes.sum(axis=1)])
        return value + ((guess / sds) ** 2).sum() / 2, gradient + guess / sds**2

    bounds = [(-6.0, 6.0), *[(-1e3, 1e3)] * (len(sds) - 1)]
    best = minimize(loss, np.zeros(len(sds)), jac=True, method="L-BFGS-B", bounds=bounds).x
    return np.array([np.full(len(pairs), np.exp(best[0])), best[1] + best[2:]])


def _shrunk(measured: float, default: float, patients: float) -> float:
    return (measured * patients + default * _DEFAULTS_WEIGHT) / (patients + _DEFAULTS_WEIGHT)


def _usual_score(pair: Floats, edges: Floats, prior: float) -> float:
    """The label's prevalence as the model sees it, which class weights can have moved from the true one."""
    return float((pair.sum(axis=0) @ expit(edges[1:]) + 2 * prior) / (pair.sum() + 2))


def _count_above(counts: Floats, edges: Floats, odds: Floats | float) -> Floats:
    return np.asarray(np.interp(odds, edges, histograms.at_or_above(counts)))


def _rate_above(counts: Floats, edges: Floats, odds: float) -> float | None:
    if counts.sum().round(3) < _FEWEST_FOR_A_RATE:
        return None
    return round(float(_count_above(counts, edges, odds) / counts.sum()), 4)


def _finding_zone(pair: Floats, edges: Floats, prior: float) -> tuple[float, float]:
    """Threshold and doubt in log odds. A finding is flagged about as often as it occurs, so that many do not flood."""
    patients = float(pair.sum())
    usual = float(logit(_usual_score(pair, edges, prior)))
    flagged = max((pair[1].sum() + _DEFAULTS_WEIGHT * prior) / (patients + _DEFAULTS_WEIGHT), _RAREST_FLAG)
    above = histograms.at_or_above(pair.sum(axis=0))

    def limit(share: float, default: float) -> float:
        # The bounds matter where a model parts the patients cleanly, so that the share says little.
        measured = np.clip(edges[np.argmax(above <= share * patients)], min(usual + 0.2, 0), max(usual + 1, 0))
        return _shrunk(float(measured), default, patients)

    threshold = limit(flagged, usual + 1.25)
    return threshold, min(limit(flagged * _ZONE, usual + 1), threshold)


def _class_thresholds(pairs: Floats, edges: Floats, priors: Floats, normal: int) -> Floats:
    """In log odds: as high as leaves few patients without an answer, and lower for a rarer class."""
    even, patients = 1 / len(pairs), float(pairs[0].sum())
    usual = np.array([_usual_score(*one) for one in zip(pairs, edges, priors, strict=True)])
    offsets = np.clip(logit(usual) - logit(even), -2, 2)

    def thresholds(level: float) -> Floats:
        odds = logit(level) + offsets
        odds[normal] = max(odds[normal], logit(level), 0)  # however rare, normal is never called against the odds
        return odds

    def answered(level: float) -> float:
        return float(sum(_count_above(*one) for one in zip(pairs.sum(axis=1), edges, thresholds(level), strict=True)))

    levels = np.linspace(even + 0.05, _HIGHEST_LEVEL, 41)
    measured = max((level for level in levels if answered(level) >= (1 - _INCONCLUSIVE) * patients), default=levels[0])
    return thresholds(_shrunk(measured, max(even + 0.1, 0.5), patients))
