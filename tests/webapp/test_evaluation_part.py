from pathlib import Path

import numpy as np
import pytest
from django.template.loader import render_to_string

from inference.evaluation.figures import evaluate
from inference.evaluation.tally import Tally
from inference.examples import Example, Split
from inference.tasks import TASKS


def evaluation_of(task, noise, patients=60):
    """Of a model whose outputs are the truth plus noise."""
    random = np.random.default_rng(0)
    truth, ages = np.arange(patients) % len(task.labels), random.uniform(45, 85, patients)
    examples = [
        Example(Path("unread"), str(number), (task.labels[label],), Split.TEST, age=age)
        for number, (label, age) in enumerate(zip(truth, ages, strict=True))
    ]
    right = ages[:, None] if task.estimates_age else 3 * np.eye(len(task.labels))[truth] - 1.5
    return evaluate(task, Tally.of(task, examples, right + random.normal(0, noise, right.shape)))


@pytest.mark.parametrize(
    ("task", "curves"), [("brain-tumor", 1), ("tumor-type", 4), ("chest-xray", 14), ("brain-age", 0)]
)
def test_two_evaluations_stand_side_by_side(task, curves):
    good, poor = evaluation_of(TASKS[task], 1.2), evaluation_of(TASKS[task], 4)
    context = {"evaluation": good, "beside": poor, "name": "Federated", "beside_name": "<Siloed>"}
    page = render_to_string("parts/evaluation.html", context)
    for one in (good, poor):
        assert f"{one.headline.value:.{2 if one.mae else 3}f} <span" in page
    assert page.count("ROC curve of") == curves
    assert ("Confusion matrix" in page) == bool(good.confusion)
    assert "75 and over" in page
    assert "<Siloed>" not in page


def test_an_evaluation_on_nobody_says_so():
    nobody = evaluation_of(TASKS["brain-tumor"], 1, patients=0)
    assert "no patients to test on" in render_to_string("parts/evaluation.html", {"evaluation": nobody})
