from dataclasses import replace

import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from inference.errors import Refused
from inference.preprocessing import slicing
from inference.preprocessing.tuning.atlas import mean_slab
from inference.scans import Volume
from inference.slab import SLAB
from tests.inference.preprocessing.heads import load_volume, with_neck, with_voxels

LANDMARKS = [(11.5, 128, 128), (11.5, 60, 128), (11.5, 195, 128), (11.5, 128, 75)]  # middle, front, back and side


def slab_heights(volume):
    return apply_affine(volume.affine @ slicing.locate_slab(volume), LANDMARKS)[:, 2]


@pytest.fixture(scope="module")
def heights(head):
    return slab_heights(head)


def test_a_whole_volume_yields_the_slab_of_the_oasis_slices(data, head):
    def middle(images):
        patterns = np.stack([slicing.glance(image).reshape(56, 56)[14:42, 19:37].ravel() for image in images])
        return patterns / np.linalg.norm(patterns, axis=1, keepdims=True)

    slab = slicing.slab_of_volume(head)
    likeness = middle(slab) @ middle(mean_slab(data)).T

    assert len(slab) == SLAB.count == 24
    assert np.abs(likeness.argmax(axis=1) - np.arange(24)).mean() < 3  # each slice is most like its own level
    assert likeness.diagonal().mean() > 0.6


CHANGES = {
    "long neck": with_neck,
    "padding, other units": lambda v: with_voxels(
        v, np.pad(v.voxels, ((9, 30), (20, 0), (5, 45))) / 1e3 - 5, (-9, -20, -5)
    ),
    "no neck or face": lambda v: with_voxels(v, v.voxels[:, :105, 60:], (0, 0, 60)),
    "no crown": lambda v: with_voxels(v, v.voxels[:, :, :102]),
    "6 mm slices": lambda v: with_voxels(v, ndimage.uniform_filter1d(v.voxels, 3)[:, :, ::3], steps=(1, 1, 3)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_field_of_view_does_not_move_the_slab(head, heights, change):
    assert slab_heights(CHANGES[change](head)) == pytest.approx(heights, abs=3)


@pytest.mark.parametrize(("degrees", "size"), [((-30, 0, 0), 1), ((15, 12, -20), 1), ((0, 0, 0), 0.82)])
def test_the_slab_follows_a_tilted_or_small_head(head, heights, degrees, size):
    move = from_matvec(size * Rotation.from_rotvec(degrees, degrees=True).as_matrix(), [20, -40, 300])
    to_voxels = slicing.locate_slab(replace(head, affine=move @ head.affine))

    assert apply_affine(head.affine @ to_voxels, LANDMARKS)[:, 2] == pytest.approx(heights, abs=1.5)


def test_a_scan_that_stops_below_the_ventricles_is_refused(head):
    with pytest.raises(Refused, match="ventricles"):
        slicing.locate_slab(with_voxels(head, head.voxels[:, :, :76]))


@pytest.mark.parametrize("voxels", [np.zeros((60, 60, 60)), np.random.default_rng(0).random((60, 60, 60))])
def test_a_volume_without_a_head_is_refused(voxels):
    affine = np.diag([3.0, 3, 3, 1])
    with pytest.raises(Refused, match="could not be located"):
        slicing.locate_slab(Volume(voxels.astype(np.float32), affine, affine))


def test_the_patients_right_is_on_the_left_and_the_face_is_up(head):
    marked = head.voxels.copy()
    marked[62:66, 80:84] = 1.5 * marked.max()  # right and anterior
    volume = with_voxels(head, marked)

    for image in (slicing.slab_of_volume(volume)[12], slicing.axial_slice(volume, 85)):
        assert (np.unravel_index(image.argmax(), image.shape) < 0.45 * np.array(image.shape)).all()


def test_a_folder_of_the_whole_head_yields_slices_through_the_ventricles(data):
    volume = load_volume(data / "formats/reference/siemens-mprage-sag-j2k.nii.gz")
    images = [slicing.axial_slice(volume, level) for level in range(volume.voxels.shape[2])]

    chosen = slicing.slab_of_slices(images)

    first = next(level for level, image in enumerate(images) if image is chosen[0])
    assert len(chosen) == 24
    assert first == pytest.approx(slicing.slab_levels(volume)[0], abs=6)


def test_tumor_slices_cover_the_brain_with_no_gap_for_a_lesion(data):
    volume = load_volume(data / "brain-masks/volumes/colin27_t1.nii.gz")
    brain = np.flatnonzero(load_volume(data / "brain-masks/volumes/colin27_mask.nii.gz").voxels.any(axis=(0, 1)))

    levels = slicing.cover_levels(volume)

    distances = np.abs(brain[:, None] - levels).min(axis=1) * volume.affine[2, 2]
    assert distances.max() < 5
    assert len(levels) <= 34


def test_a_neck_adds_no_tumor_slices(head):
    plain, necked = slicing.cover_levels(head), np.array(slicing.cover_levels(with_neck(head))) - 40

    assert necked[[0, -1]] == pytest.approx([plain[0], plain[-1]], abs=3)


def test_a_head_unlike_the_atlas_is_covered_from_its_crown_down():
    radius = np.linalg.norm(np.indices((60, 60, 70)) - np.reshape([30, 30, 40], (3, 1, 1, 1)), axis=0) * 3
    affine = np.diag([3.0, 3, 3, 1])
    hollow_ball = ((radius > 60) & (radius < 75)).astype(np.float32)

    heights = (np.array(slicing.cover_levels(Volume(hollow_ball, affine, affine))) - 40) * 3

    assert heights[0] < -65 < 65 < heights[-1]
    assert np.diff(heights).max() <= 6
