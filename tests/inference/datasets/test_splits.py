from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.datasets.splits import Cluster, Newcomer, Place, assign, pseudonym
from inference.examples import Split

TRAIN, VALIDATION, TEST = Split
A, B, C, D = (pseudonym(name, b"site") for name in "abcd")


@pytest.mark.parametrize(
    ("mark", "shares"),
    [(None, [0.7, 0.15, 0.15]), (TRAIN, [0.85, 0.15, 0]), (VALIDATION, [0, 1, 0]), (TEST, [0, 0, 1])],
)
@pytest.mark.parametrize("copies", [1, 4])
def test_patients_are_divided_as_their_mark_allows(mark, shares, copies):
    newcomers = [Newcomer(pseudonym(str(patient), b"site"), mark) for patient in range(4000)]
    places = assign(newcomers, [Cluster(range(first, first + copies)) for first in range(0, 4000, copies)], {})
    counts = Counter(place.split for place in places)
    assert [counts[split] / 4000 for split in Split] == pytest.approx(shares, abs=0.03)


def test_each_site_has_its_own_pseudonyms():
    assert pseudonym("1", b"site") != pseudonym("1", b"other site")


def test_a_patient_with_a_test_row_is_held_out_whole():
    assert assign([Newcomer(A, TEST), Newcomer(A, TRAIN)], [], {}) == [Place(TEST, A)] * 2


def test_a_patient_who_was_trained_on_cannot_be_held_out():
    refused, kept = assign([Newcomer(A, TEST), Newcomer(A, None)], [], {A: Place(TRAIN, A)})
    assert ("in the train split already" in refused, kept) == (True, Place(TRAIN, A))


def test_training_copies_of_a_test_image_are_left_out():
    *copies, held = assign([Newcomer(A, TRAIN), Newcomer(B, TRAIN), Newcomer(C, TEST)], [Cluster([0, 1, 2])], {})
    assert held == Place(TEST, C)
    assert all("near-duplicate in the test split" in reason for reason in copies)


def test_a_newcomer_follows_its_earlier_copy_unless_it_would_join_two_splits():
    known = {A: Place(TRAIN, A), B: Place(TEST, B)}
    follows, joins = assign([Newcomer(C, None), Newcomer(D, None)], [Cluster([0], [B]), Cluster([1], [A, B])], known)
    assert (follows, "two different splits" in joins) == (known[B], True)


STUDIES = st.lists(st.tuples(st.integers(0, 8), st.sampled_from([None, *Split]), st.integers(0, 8)), max_size=12)


@settings(max_examples=300)
@given(st.lists(STUDIES, max_size=3))
def test_nobody_moves_and_no_picture_is_in_two_splits(batches):
    known, pictures = {}, {}
    for studies in batches:
        newcomers = [Newcomer(pseudonym(str(patient), b"site"), mark) for patient, mark, _ in studies]
        clusters = [
            Cluster([at for at, study in enumerate(studies) if study[2] == picture], pictures.get(picture, []))
            for picture in {study[2] for study in studies}
        ]
        for (_, mark, picture), one, place in zip(studies, newcomers, assign(newcomers, clusters, known), strict=True):
            if isinstance(place, Place):
                assert known.setdefault(one.patient, place) == place
                assert mark is not TEST or place.split is TEST
                pictures.setdefault(picture, []).append(one.patient)
    assert all(len({known[patient].split for patient in owners}) == 1 for owners in pictures.values())
