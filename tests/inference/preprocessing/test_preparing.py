import cv2
import nibabel
import numpy as np
import pytest

from inference.errors import Refused
from inference.phantoms import draw_phantom
from inference.prepared import SIZE
from inference.preprocessing import brain_mask, prepare
from inference.preprocessing.framing import resize
from inference.preprocessing.intensity import WHITE_MATTER
from inference.preprocessing.masking import find_masks
from inference.preprocessing.sam import Region
from inference.preprocessing.tuning.references import dice, oasis_slices, read_gray, whole_head
from inference.scans import ScanKind, Slices, Volume
from tests.inference.preprocessing.heads import as_volume, load_volume

PHANTOM = draw_phantom(1, lesion=True) / np.float32(255)
BLANK = np.zeros((SIZE, SIZE), np.float32)
NOISE = np.random.default_rng(0).random((SIZE, SIZE), np.float32)


def likeness(first, second):
    return np.corrcoef((first.images * first.masks).ravel(), (second.images * second.masks).ravel())[0, 1]


def test_the_head_is_framed_alike_wherever_it_lies():
    plain = prepare(Slices((PHANTOM,)), ScanKind.PHANTOM)
    moved = prepare(Slices((np.pad(resize(PHANTOM, (500, 500)), ((0, 90), (300, 20))),)), ScanKind.PHANTOM)

    assert plain.images.shape == plain.masks.shape == (1, SIZE, SIZE)
    assert (plain.images.dtype, plain.masks.dtype) == (np.uint8, bool)
    assert likeness(plain, moved) > 0.9


def test_the_head_mask_keeps_the_scalp_and_drops_the_corner_mark():
    (mask,) = find_masks([PHANTOM], Region.HEAD)

    assert mask[PHANTOM > 0.5].mean() > 0.99
    assert not mask[:8, :32].any()


@pytest.mark.parametrize("kind", [kind for kind in ScanKind if kind is not ScanKind.MEASURES])
@pytest.mark.parametrize("image", [BLANK, NOISE, BLANK[:1, :1] + 1], ids=["blank", "noise", "one pixel"])
def test_an_image_of_nothing_is_refused(kind, image):
    with pytest.raises(Refused, match="could not be outlined in image 1 of 1"):
        prepare(Slices((image,)), kind)


def test_empty_ends_of_a_stack_are_left_out_but_a_hole_in_it_is_refused():
    assert len(prepare(Slices((BLANK, PHANTOM, PHANTOM)), ScanKind.BRAIN_MRI).images) == 2
    with pytest.raises(Refused, match="image 2 of 3: the image is blank"):
        prepare(Slices((PHANTOM, BLANK, PHANTOM)), ScanKind.BRAIN_MRI)


def test_a_volume_is_no_chest_film():
    with pytest.raises(Refused, match="not a film"):
        prepare(Volume(np.ones((4, 4, 4), np.float32), np.eye(4), np.eye(4)), ScanKind.CHEST_FILM)


def test_dice_on_oasis_reaches_its_target(data):
    slices = oasis_slices(data, "test")[::6]

    masks = find_masks([each.image for each in slices], Region.BRAIN)

    assert np.mean([dice(mask, each.mask) for mask, each in zip(masks, slices, strict=True)]) > 0.98


def test_a_volume_and_an_oasis_folder_come_out_at_one_size_and_brightness(data, head):
    folder = Slices(tuple(read_gray(file) for file in sorted((data / "oasis1/slices/OAS1_0001").iterdir())[::6]))

    ours, theirs = (prepare(scan, ScanKind.BRAIN_T1) for scan in (head, folder))

    assert ours.images.shape == (24, SIZE, SIZE)
    assert dice(ours.masks[::6], theirs.masks) > 0.95
    for prepared in (ours, theirs):
        assert np.percentile(prepared.images[prepared.masks], 80) == pytest.approx(255 * WHITE_MATTER, rel=0.05)


def test_the_brain_mask_is_whole_slices_on_the_stored_grid(data):
    head = whole_head(data, "robexatlas")
    turn = [[2, -1], [0, 1], [1, -1]]
    stored = nibabel.Nifti1Image(head.voxels, head.affine).as_reoriented(turn)

    found = brain_mask(as_volume(stored))

    assert found.shape == stored.shape
    assert np.allclose(found.affine, stored.affine)
    upright = nibabel.as_closest_canonical(found)
    assert upright.get_fdata().any(axis=(0, 1)).sum() == 24 / 1.5
    assert head.dice(upright) > 0.975


def test_a_stripped_brain_stays_whole(data):
    volume = load_volume(data / "formats/nifti/stripped-gd-t1.nii.gz")

    mask = nibabel.as_closest_canonical(brain_mask(volume)).get_fdata() > 0

    brain = (volume.voxels > 0) & mask.any(axis=(0, 1))
    assert mask[brain].mean() > 0.995


def test_a_large_film_with_a_border_comes_out_like_a_small_one(data):
    film = read_gray(data / "formats/reference/chest-rg1-display.png")
    large = np.pad(resize(film, (2000, 2000 * film.shape[1] // film.shape[0])), ((250, 100), (200, 200)))
    cv2.rectangle(large, (30, 30), (400, 130), (1.0,), cv2.FILLED)  # a label
    small = resize(film, (128, 128 * film.shape[1] // film.shape[0]))

    assert likeness(*(prepare(Slices((each,)), ScanKind.CHEST_FILM) for each in (large, small))) > 0.85
    assert not find_masks([large], Region.CHEST)[0][:130].any()
