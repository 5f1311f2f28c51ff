import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

from inference.checking import check_pixels
from inference.checking.calibration import lookalikes
from inference.errors import Refused
from inference.phantoms import draw_phantom
from inference.scans import ScanKind, Slices
from tests.inference.checking.shapes import ellipsoid, volume

REAL_KINDS = [ScanKind.BRAIN_T1, ScanKind.BRAIN_MRI, ScanKind.CHEST_FILM, None]
PHANTOM = draw_phantom(1, lesion=False).astype(np.float32) / 255
NOISE = np.random.default_rng(0).random((300, 200), np.float32)


def test_the_phantom_task_takes_a_generated_phantom():
    assert check_pixels(Slices((PHANTOM,)), ScanKind.PHANTOM) == ()


@pytest.mark.parametrize("scan", [Slices((NOISE,)), Slices((PHANTOM, NOISE)), ellipsoid((150, 190, 170))])
def test_the_phantom_task_takes_nothing_else(scan):
    with pytest.raises(Refused, match="not a generated phantom"):
        check_pixels(scan, ScanKind.PHANTOM)


@pytest.mark.parametrize("kind", REAL_KINDS)
@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (PHANTOM, "is a generated phantom"),
        (np.full((64, 64), 0.5, np.float32), "blank"),
        (np.ones((1, 1), np.float32), "blank"),
        (NOISE, "noise"),
        (lookalikes.document(np.random.default_rng(0)), "a document"),
        (np.asarray(Image.fromarray(load_sample_image("china.jpg")).convert("F")) / 255, "no scan at all"),
    ],
)
def test_what_is_no_scan_is_refused_by_name(image, reason, kind):
    with pytest.raises(Refused, match=reason):
        check_pixels(Slices((image,)), kind)


@pytest.mark.parametrize(
    ("scan", "reason"),
    [
        (ellipsoid((150, 190, 170), inside=30, outside=-1000), "Hounsfield"),
        (ellipsoid((150, 190, 170), inside=30, outside=-3024), "Hounsfield"),
        (ellipsoid((60, 80, 55)), "an animal"),
        (volume(ellipsoid((200, 140, 2000)).voxels, (3.5, 3.5, 2)), "an abdomen"),
        (ellipsoid((150, 190, 170), inside=0), "blank"),
        (ellipsoid((150, 190, 170)), "phantom"),
    ],
)
def test_a_volume_that_is_no_head_is_refused_by_name(scan, reason):
    with pytest.raises(Refused, match=reason):
        check_pixels(scan, ScanKind.BRAIN_MRI)


def test_a_refusal_says_what_the_task_needs():
    with pytest.raises(Refused, match=r"3D scan.*needs one frontal"):
        check_pixels(ellipsoid((150, 190, 170)), ScanKind.CHEST_FILM)
