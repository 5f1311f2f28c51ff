"""Patients with made-up outputs whose true chances are known."""

from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from inference.evaluation.census import Census
from inference.evaluation.fitting import fit_calibration
from inference.evaluation.tally import Tally
from inference.examples import Example, Split

CHEST_PREVALENCES = [0.1, 0.03, 0.12, 0.18, 0.05, 0.06, 0.013, 0.05, 0.04, 0.02, 0.02, 0.015, 0.03, 0.004]


def example(patient, *labels, **known):
    return Example(Path("unused"), str(patient), labels, Split.TEST, **known)


def cohort(task, size, seed=0, signal=2.0, priors=None):
    """Examples, their 0/1 truth and perfectly calibrated outputs. `signal` parts the classes, in deviations."""
    random, labels = np.random.default_rng(seed), len(task.labels)
    if task.multi_label:
        priors = np.array(priors or CHEST_PREVALENCES)
        truth = random.random((size, labels)) < priors
        outputs = signal * (random.normal(size=truth.shape) + signal * truth) - signal**2 / 2 + logit(priors)
    else:
        priors = np.array(priors or [1 / labels] * labels)
        truth = random.choice(labels, size, p=priors)[:, None] == np.arange(labels)
        outputs = signal * (random.normal(size=truth.shape) + signal * truth) + np.log(priors)
    examples = [
        example(at, *np.array(task.labels)[row].tolist(), age=random.uniform(20, 90), sex="FM"[at % 2])
        for at, row in enumerate(truth)
    ]
    return examples, truth, outputs


def census(task, *counts):
    """Of so many patients with each label."""
    pairs = zip(task.labels, counts, strict=True)
    return Census.of(task, [example((label, at), label) for label, count in pairs for at in range(count)])


def fitted(task, size, seed=0, distort=lambda outputs: outputs, **how):
    """A calibration from `size` validation patients."""
    examples, _, outputs = cohort(task, size, seed, **how)
    training = Census.of(task, cohort(task, 4000 if task.multi_label else 400, seed, **how)[0])
    return fit_calibration(task, Tally.of(task, examples, distort(outputs)), training)


def chances(task, outputs):
    if task.multi_label:
        return expit(outputs)
    return np.exp(outputs - np.logaddexp.reduce(outputs, axis=1, keepdims=True))
