"""The shipped models, on scans that none of them was trained on."""

from dataclasses import replace

import numpy as np
import pytest
from nibabel.affines import voxel_sizes

from inference.models.cards import read_card
from inference.models.model import Model
from inference.prediction import predict
from inference.prepared import Prepared
from inference.preprocessing import prepare, slicing
from inference.reading import read_study
from inference.scans import Patient, ScanKind, Slices, Study
from inference.starters import starter_file
from inference.tasks import TASKS

REAL_TASKS = [task.name for task in TASKS.values() if not task.synthetic and task.kind is not ScanKind.MEASURES]


def scores_of(task, path):
    kind = TASKS[task].kind
    prepared = prepare(read_study([path], kind).scan, kind)
    return Model.load(starter_file(task)).score(prepared).outputs


@pytest.mark.parametrize("task", REAL_TASKS)
def test_each_task_ships_a_small_starter_of_its_default_recipe(task):
    card = read_card(starter_file(task))
    assert (card.task, card.recipe, card.sites) == (task, TASKS[task].recipe, 4)
    assert starter_file(task).stat().st_size < 5_000_000


def tumor_score(task, prepared):
    """The chance of any tumor, and the whole result."""
    result = predict(Model.load(starter_file(task)), Study(Slices(()), Patient(), (), ()), prepared).result
    return 1 - result.scores["no_tumor"], result


@pytest.fixture(scope="module")
def healthy(data):
    """A whole head, as read and as prepared."""
    volume = read_study([data / "formats/dicom-mr/siemens-mprage-sag-j2k"], ScanKind.BRAIN_MRI).scan
    return volume, prepare(volume, ScanKind.BRAIN_MRI)


@pytest.mark.parametrize("task", ["brain-tumor", "tumor-type"])
def test_a_healthy_volume_is_not_a_tumor(healthy, task):
    score, result = tumor_score(task, healthy[1])
    assert score < 0.5
    assert result.verdict != "finding"


@pytest.mark.parametrize(
    ("height", "right", "forward"),
    [(0.88, 12, -10), (0.2, 22, -42)],
    ids=["vertex", "cerebellum"],
)
def test_a_planted_lesion_raises_the_score_and_is_pointed_to(healthy, height, right, forward):
    volume, prepared = healthy
    levels, sizes = slicing.cover_levels(volume), voxel_sizes(volume.affine)
    assert len(levels) == len(prepared.images)
    middle = volume.voxels[:, :, levels[len(levels) * 2 // 3]]
    tissue = middle > np.percentile(middle, 98) / 4
    center = (*(np.argwhere(tissue).mean(0) + (right, forward) / sizes[:2]), levels[int(height * len(levels))])
    offsets = zip(np.indices(volume.voxels.shape, sparse=True), center, sizes, strict=True)
    ball = sum(((index - place) * size) ** 2 for index, place, size in offsets) < 12**2  # mm
    ill = replace(volume, voxels=np.where(ball, 1.8 * np.percentile(middle[tissue], 75), volume.voxels))

    # Slices are prepared one by one, so only those that the lesion touches need SAM again.
    touched = [index for index, level in enumerate(levels) if ball[:, :, level].any()]
    changed = prepare(Slices(tuple(slicing.axial_slice(ill, levels[index]) for index in touched)), ScanKind.BRAIN_MRI)
    images, masks = prepared.images.copy(), prepared.masks.copy()
    images[touched], masks[touched] = changed.images, changed.masks
    score, result = tumor_score("brain-tumor", Prepared(images, masks))

    assert score > 0.5
    assert result.worst_slice in touched


def test_a_head_scores_the_same_however_it_is_stored(data):
    coronal = scores_of("alzheimer", data / "formats/nifti/derived-lia.mgz")
    enhanced = scores_of("alzheimer", data / "formats/dicom-mr/siemens-xa30-enhanced-t1.dcm")
    assert coronal == pytest.approx(enhanced, abs=0.02)


def test_two_films_score_differently(data):
    first = scores_of("chest-xray", data / "formats/images/chest-nih.png")
    second = scores_of("chest-xray", data / "formats/images/derived-chest-16bit.png")
    assert abs(first - second).max() > 0.2


def test_a_film_scores_the_same_however_it_is_stored(data):
    film = scores_of("chest-xray", data / "formats/dicom-xr/derived-dx-pa-mono2-12bit-voilut.dcm")
    assert scores_of("chest-xray", data / "formats/images/derived-chest-16bit.png") == pytest.approx(film, abs=0.3)
