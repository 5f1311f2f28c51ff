import numpy as np
import pytest

from inference.evaluation.census import Census
from inference.scans import Weighting
from inference.tasks import TASKS
from tests.inference.evaluation.cohorts import example

TASK = TASKS["alzheimer"]


def test_a_patient_counts_once_however_many_studies():
    visits = [example("a", "AD", age=71, sex="F", weighting=Weighting.T1, slices=24)] * 3
    census = Census.of(TASK, [*visits, example("b", "CN"), example("b", "MCI")])
    assert (census.studies, census.patients, census.volumes) == (5, 2, 1)
    assert census.by_label == {"CN": 0.5, "MCI": 0.5, "AD": 1}
    assert (census.by_sex, census.by_sequence[Weighting.T1]) == ({"F": 1, "M": 0}, 1)


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_sites_add_up_to_the_pooled_census(task):
    examples = [example(at, task.labels[at % len(task.labels)], age=10.0 * at, sex="FM"[at % 2]) for at in range(12)]
    first, second, empty = (Census.of(task, part) for part in (examples[:5], examples[5:], []))
    summed = first.vector() + second.vector() + empty.vector()
    assert len(summed) == Census.size(task)
    assert Census.from_vector(task, summed) == first + second == Census.of(task, examples)
    assert np.array_equal(Census.model_validate_json(first.model_dump_json()).vector(), first.vector())


def test_one_mistyped_age_does_not_widen_the_training_ages():
    examples = [example(at, "CN", age=60 + at % 33) for at in range(300)]
    assert Census.of(TASK, [*examples, example("typo", "CN", age=6)]).ages == (60, 95)


def test_ages_and_sequences_are_unknown_unless_most_patients_have_them():
    known = [example(at, "CN", age=70, weighting=Weighting.T1) for at in range(10)]
    assert Census.of(TASK, known).sequences == (Weighting.T1,)
    census = Census.of(TASK, [*known, *(example(f"unknown {at}", "CN") for at in range(10))])
    assert (census.ages, census.sequences) == (None, ())


def test_a_vector_of_another_task_is_an_error():
    with pytest.raises(ValueError, match="finite sums"):
        Census.from_vector(TASK, np.zeros(Census.size(TASKS["chest-xray"])))
