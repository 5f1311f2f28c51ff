import csv
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from inference.datasets.lookalikes import NO_THUMBNAILS, clusters, thumbnail
from inference.scans import ScanKind, Slices
from tests.inference.datasets.pictures import ALTERATIONS, picture


def thumbnails(images):
    return np.stack([thumbnail(Slices((np.asarray(image, np.float32) / 255,))) for image in images])


@pytest.fixture(scope="module")
def originals():
    return thumbnails(map(picture, range(30)))


@pytest.mark.parametrize("alter", ALTERATIONS.values(), ids=ALTERATIONS)
def test_an_altered_copy_is_found_whichever_came_first(originals, alter):
    copy = thumbnails([alter(picture(7))])
    assert clusters(np.concatenate([originals, copy]), NO_THUMBNAILS, ScanKind.CHEST_FILM) == [[7, 30]]
    assert clusters(copy, originals, ScanKind.CHEST_FILM) == [[0, 8]]
    assert clusters(originals, copy, ScanKind.CHEST_FILM) == [[7, 30]]


def test_many_close_copies_do_not_hide_the_further_ones():
    cropped = ALTERATIONS["cropped"](picture(1))
    assert clusters(thumbnails([picture(1)] * 10 + [cropped] * 10), NO_THUMBNAILS, ScanKind.CHEST_FILM) == [
        list(range(20))
    ]


def test_blank_thumbnails_resemble_nothing(originals):
    blank = np.zeros_like(originals[:3])
    assert clusters(blank[:1], NO_THUMBNAILS, ScanKind.BRAIN_MRI) == clusters(blank, blank, ScanKind.BRAIN_MRI) == []


def test_the_groups_of_br35h_are_found_without_its_ids(data):
    with (data / "br35h" / "labels.csv").open() as table:
        rows = sorted(csv.DictReader(table), key=lambda row: row["patient"])[:300]
    found = clusters(
        thumbnails(Image.open(data / "br35h" / row["file"]) for row in rows), NO_THUMBNAILS, ScanKind.BRAIN_MRI
    )

    def pairs(positions):
        return sum(count * (count - 1) for count in Counter(rows[at]["patient"] for at in positions).values())

    assert sum(map(pairs, found)) / pairs(range(len(rows))) > 0.9
    assert all(len({rows[at]["label"] for at in cluster}) == 1 for cluster in found)


@pytest.mark.parametrize("kind", [ScanKind.BRAIN_T1, ScanKind.BRAIN_MRI])
def test_aligned_slices_of_different_people_are_not_joined(data, kind):
    middles = (sorted(folder.iterdir())[12] for folder in sorted((data / "oasis1" / "slices").iterdir()))
    assert clusters(thumbnails(map(Image.open, middles)), NO_THUMBNAILS, kind) == []
