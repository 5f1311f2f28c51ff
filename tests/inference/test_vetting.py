from pathlib import Path

import numpy as np
import pytest

from inference import vetting
from inference.evaluation.figures import Evaluation
from inference.evaluation.intervals import Figure
from inference.examples import Example, Split
from inference.tasks import TASKS
from inference.vetting import held_out, is_worse, validation_objection
from tests.inference.models.cards import card_for

TUMOR, AGE = TASKS["brain-tumor"], TASKS["brain-age"]


def example(number, split=Split.TEST, patient=None):
    labels = ("tumor" if number % 2 else "no_tumor",)
    return Example(Path(f"{number}.safetensors"), patient or f"p{number}", labels, split, age=50 + number % 30)


def logits(count, skill, seed=0):
    finding = skill * (np.arange(count) % 2) + np.random.default_rng(seed).normal(size=count)
    return np.stack([finding, np.zeros(count)], axis=1)


@pytest.mark.parametrize(
    ("count", "new", "old", "worse"),
    [(100, 0.5, 3, True), (100, 3, 0.5, False), (100, 2, 2, False), (12, -9, 9, True), (2, -9, 9, False)],
)
def test_a_model_is_worse_only_beyond_noise(count, new, old, worse):
    examples = [example(number) for number in range(count)]
    assert is_worse(TUMOR, examples, logits(count, new), logits(count, old, seed=1)) == worse


def test_equally_good_models_are_seldom_held_back_whatever_their_scale(monkeypatch):
    monkeypatch.setattr(vetting, "_SWAPS", 79)
    examples = [example(number) for number in range(40)]
    held = [is_worse(TUMOR, examples, logits(40, 1, seed), 9 * logits(40, 1, 100 + seed) + 5) for seed in range(100)]
    assert sum(held) <= 6


def test_many_studies_of_two_patients_prove_nothing():
    examples = [example(number, patient=f"p{number % 2}") for number in range(100)]
    assert not is_worse(TUMOR, examples, logits(100, -9), logits(100, 9))


def test_for_age_a_larger_error_is_worse():
    examples = [example(number) for number in range(30)]
    ages = np.array([[one.age] for one in examples], float)
    assert (is_worse(AGE, examples, ages + 8, ages - 2), is_worse(AGE, examples, ages - 2, ages + 8)) == (True, False)


def test_held_out_patients_are_in_no_training_split_and_count_once():
    examples = [example(0), example(0), example(1, Split.VALIDATION), example(2), example(3)]
    examples += [example(4, Split.TRAIN, patient="p2"), example(3, Split.TRAIN, patient="renamed")]
    assert [one.patient for one in held_out(examples)] == ["p0", "p1"]
    plenty = [example(number) for number in range(10, 40)]
    assert {one.split for one in held_out(examples + plenty)} == {Split.TEST}


@pytest.mark.parametrize(
    ("fields", "served", "objects"),
    [
        ({"metric": 0.7, "base_metric": 0.9}, None, True),
        ({"metric": 0.87, "base_metric": 0.9}, None, False),
        ({"metric": 0.9, "base_metric": 0.7}, 0.99, False),
        ({"metric": 0.7}, 0.9, True),
        ({"metric": 0.7}, None, False),
        ({"metric": None, "base_metric": 0.9}, None, False),
    ],
)
def test_federated_validation_objects_only_beyond_noise(fields, served, objects):
    evaluation = Evaluation(patients=200, auroc=Figure(value=0.8, low=0.75, high=0.84))
    new = card_for("brain-tumor", evaluation=evaluation, **fields)
    assert bool(validation_objection(new, served and card_for("brain-tumor", metric=served))) == objects
