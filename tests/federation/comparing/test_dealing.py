from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from federation.comparing.dealing import SPLITS, count_patients, deal, deal_by, eligible, studies_of
from federation.comparing.resampling import folds, shuffle_labels
from inference.errors import Refused
from inference.examples import Split
from inference.tasks import TASKS
from tests.inference.evaluation.cohorts import cohort, example

TYPES, AGE = TASKS["tumor-type"], TASKS["brain-age"]
ANY_TASK = st.sampled_from(list(TASKS.values()))


def dataset(task, patients, studies=lambda at: 1, **how):
    splits = [Split.TRAIN] * 5 + [Split.VALIDATION, Split.TEST]
    examples = cohort(task, patients, **how)[0]
    return [replace(one, split=splits[at % 7]) for at, one in enumerate(examples) for _ in range(studies(at))]


@given(ANY_TASK, st.sampled_from(list(SPLITS)), st.integers(1, 200), st.integers(1, 9))
def test_each_patient_goes_to_one_site_with_all_their_studies(task, split, patients, count):
    examples = dataset(task, patients, lambda at: 1 + at % 3)
    sites = deal(task, examples, split, count)
    assert len(sites) == count
    assert Counter(studies_of(sites.values())) == Counter(examples)
    assert sum(map(count_patients, sites.values())) == patients


@pytest.mark.parametrize("split", SPLITS)
def test_only_the_seed_decides_and_every_site_has_all_three_splits(split):
    examples = dataset(TYPES, 400)
    sites = deal(TYPES, examples, split, 4, seed=1)
    assert sites == deal(TYPES, examples[::-1], split, 4, seed=1) != deal(TYPES, examples, split, 4, seed=2)
    assert all({one.split for one in own} == set(Split) for own in sites.values())


def test_sites_are_even_or_each_twice_the_next():
    examples = dataset(TYPES, 300)
    assert [len(own) for own in deal(TYPES, examples, "iid", 4).values()] == [75] * 4
    assert [len(own) for own in deal(TYPES, examples, "quantity-skew", 4).values()] == [160, 80, 40, 20]


@pytest.mark.parametrize(
    ("task", "priors", "count"),
    [("tumor-type", None, 4), ("brain-tumor", [0.65, 0.35], 4), ("alzheimer", [0.53, 0.3, 0.17], 4)],
)
def test_under_label_skew_four_in_five_of_a_sites_patients_have_one_class(task, priors, count):
    task = TASKS[task]
    sites = deal(task, dataset(task, 600, priors=priors), "label-skew", count).values()
    commonest = [Counter(one.labels[0] for one in own).most_common(1)[0] for own in sites]
    assert {label for label, _ in commonest} == set(task.labels)
    assert [most / len(own) for (_, most), own in zip(commonest, sites, strict=True)] == pytest.approx(
        [0.8] * count, abs=0.03
    )


def test_under_label_skew_sites_differ_in_age():
    sites = deal(AGE, dataset(AGE, 400), "label-skew", 4)
    assert (np.diff([np.median([one.age for one in own]) for own in sites.values()]) > 10).all()


def test_a_column_names_sites_however_they_are_typed_and_never_parts_a_patient():
    examples = [example(patient) for patient in "aaabcc"]
    sites = deal_by(examples, ["Site 10", "Site 9", "site_9", "SITE 10", "", "Site 10"])
    assert [(name, "".join(one.patient for one in own)) for name, own in sites.items()] == [
        ("Site 9", "aaa"),
        ("Site 10", "bcc"),
    ]
    with pytest.raises(Refused, match="no site for 1 of the patients"):
        deal_by(examples, ["x", "x", "x", "n/a", "x", "x"])


def test_a_site_needs_ten_patients_and_not_ten_studies():
    sites = {"enough": dataset(TYPES, 10), "few": dataset(TYPES, 9, lambda at: 5)}
    assert [list(part) for part in eligible(sites)] == [["enough"], ["few"]]


@given(ANY_TASK, st.integers(30, 90), st.integers(2, 10))
def test_each_patient_is_tested_in_exactly_one_fold(task, patients, count):
    examples = dataset(task, patients, lambda at: 1 + at % 3)
    divided = folds(task, examples, count)
    assert Counter(one.patient for fold in divided for one in fold if one.split is Split.TEST) == Counter(
        one.patient for one in examples
    )
    for fold in divided:
        assert len({(one.patient, one.split) for one in fold}) == patients
        assert {one.split for one in fold} == set(Split)


def test_folds_are_even_in_each_class():
    tested = [Counter(o.labels for o in fold if o.split is Split.TEST) for fold in folds(TYPES, dataset(TYPES, 103), 5)]
    assert all(np.ptp([fold[label,] for fold in tested]) <= 1 for label in TYPES.labels)


@pytest.mark.parametrize(("task", "truth"), [(TYPES, "labels"), (AGE, "age")])
def test_shuffling_moves_labels_between_patients_of_one_split(task, truth):
    examples = dataset(task, 400, lambda at: 2)
    mixed = shuffle_labels(task, examples, seed=0)
    before, after = (Counter((one.split, getattr(one, truth)) for one in rows) for rows in (examples, mixed))
    assert before == after
    assert [one.patient for one in mixed] == [one.patient for one in examples]
    assert len(set(mixed)) == 400  # a patient's studies still agree
    assert np.mean([one == other for one, other in zip(examples, mixed, strict=True)]) < 0.33
