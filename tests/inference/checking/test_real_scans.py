import csv
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import torch

from inference.checking import check_pixels, features
from inference.checking.calibration.samples import load_image, load_volume
from inference.checking.calibration.variations import thicken
from inference.checking.findings import examine
from inference.checking.looks import Look
from inference.checking.reference import shipped_reference
from inference.checking.views import Plane, find_subject, frame
from inference.errors import Refused
from inference.reading import read_study
from inference.scans import ScanKind, Slices, Volume, Weighting


@pytest.fixture(scope="module")
def head(data):
    return load_volume(data / "formats/reference/siemens-xa30-enhanced-t1.nii.gz")


@pytest.fixture(scope="module")
def film(data):
    return load_image(data / "formats/reference/chest-rg1-display.png")


@pytest.fixture(scope="module")
def slab(data):
    with (data / "oasis1/labels.csv").open() as file:
        folder = next(row["file"] for row in csv.DictReader(file) if row["split"] == "test")
    return tuple(load_image(path) for path in sorted((data / "oasis1" / folder).iterdir()))


def test_every_file_that_should_be_accepted_is(data):
    with (data / "formats/expected.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["right_result"].startswith("ACCEPT")]
    warned = {}
    for row in rows:
        path = data / "formats" / row["path"]
        scan = read_study([path, *path.parent.glob(f"{path.stem}.img")]).scan
        warned[path.name] = check_pixels(scan, ScanKind.BRAIN_T1 if isinstance(scan, Volume) else ScanKind.CHEST_FILM)
    assert len(warned) >= 15
    assert not any(warned.values()), warned


@pytest.mark.parametrize("kind", [ScanKind.BRAIN_MRI, ScanKind.CHEST_FILM])
@pytest.mark.parametrize("name", ["ultrasound-j2k.dcm", "voi-lut-test-pattern.dcm", "xr-lower-leg-mono1.dcm"])
def test_other_images_are_refused_without_their_tags(data, name, kind):
    pixels = pydicom.dcmread(data / "formats/other" / name).pixel_array
    gray = np.atleast_3d(pixels / pixels.max()).mean(axis=2, dtype=np.float32)
    for image in (gray, 1 - gray):
        with pytest.raises(Refused, match="This looks like"):
            check_pixels(Slices((image,)), kind)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("reference/siemens-xa30-phantom-study_5001.nii.gz", "a phantom or a test object"),
        ("other/ct-head-phantom.nii.gz", "phantom"),
        ("other/fmri-4d.nii.gz", "only part of a head"),
        ("nifti/big-endian-tiny.nii", "only part of a head"),
    ],
)
def test_other_volumes_are_refused_without_their_tags(data, name, reason):
    with pytest.raises(Refused, match=reason):
        check_pixels(load_volume(data / "formats" / name), None)


def test_films_and_heads_are_refused_by_each_others_tasks(film, slab):
    with pytest.raises(Refused, match="looks like a chest X-ray"):
        check_pixels(Slices((film,)), ScanKind.BRAIN_MRI)
    with pytest.raises(Refused, match="looks like an MRI of a head"):
        check_pixels(Slices(slab), ScanKind.CHEST_FILM)


def test_with_no_task_both_are_accepted(film, slab):
    assert check_pixels(Slices((film,)), None) == check_pixels(Slices(slab), None) == ()


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda film: (1 - film,), "negative"),
        (lambda film: (np.rot90(film),), "sideways"),
        (lambda film: (film[::-1],), "upside down"),
        (lambda film: (film, film), "2 separate X-rays"),
    ],
)
def test_a_misread_film_is_refused(film, spoil, reason):
    with pytest.raises(Refused, match=reason):
        check_pixels(Slices(spoil(film)), ScanKind.CHEST_FILM)


@pytest.mark.parametrize(
    ("name", "kind", "reason"),
    [
        ("nih-cxr/images/00011379_029.jpg", ScanKind.CHEST_FILM, "lateral"),
        ("br35h/no/no500.jpg", ScanKind.BRAIN_MRI, "a CT of a head"),
    ],
)
def test_strays_in_the_test_splits_are_refused(data, name, kind, reason):
    with pytest.raises(Refused, match=reason):
        check_pixels(Slices((load_image(data / name),)), kind)


def test_a_thumbnail_is_warned_of(slab):
    assert "only 86 x 86 pixels" in check_pixels(Slices((slab[0][::3, ::3],)), ScanKind.BRAIN_MRI)[-1]


@pytest.mark.parametrize("plane", [Plane.SAGITTAL, Plane.CORONAL])
def test_only_the_t1_task_insists_on_axial_slices(head, plane):
    cut = find_subject(head).cut(plane, 0.45)
    scan = Slices((cut / cut.max(),))
    assert check_pixels(scan, ScanKind.BRAIN_MRI) == ()
    with pytest.raises(Refused, match=plane.name.lower()):
        check_pixels(scan, ScanKind.BRAIN_T1)


def test_turned_slices_are_warned_of(slab):
    assert check_pixels(Slices(slab), ScanKind.BRAIN_T1) == ()
    assert "turned" in check_pixels(Slices(tuple(map(np.rot90, slab))), ScanKind.BRAIN_T1)[0]


def test_a_header_with_the_wrong_orientation_is_refused(head):
    with pytest.raises(Refused, match="orientation is wrong"):
        check_pixels(replace(head, voxels=head.voxels.swapaxes(1, 2)[:, :, ::-1]), ScanKind.BRAIN_T1)


@pytest.mark.parametrize("plane", Plane)
def test_thick_slices_are_accepted(head, plane):
    assert check_pixels(thicken(head, plane, 6), ScanKind.BRAIN_T1) == ()


def test_normalized_values_are_not_taken_for_hounsfield_units(head):
    assert check_pixels(replace(head, voxels=head.voxels - head.voxels.mean()), ScanKind.BRAIN_MRI) == ()


def test_a_small_head_is_warned_of_and_a_smaller_refused(head):
    assert "infant" in check_pixels(replace(head, affine=head.affine * 0.55), ScanKind.BRAIN_MRI)[0]
    with pytest.raises(Refused, match="an animal"):
        check_pixels(replace(head, affine=head.affine * 0.35), ScanKind.BRAIN_MRI)


@pytest.mark.parametrize("tagged", [Weighting.UNKNOWN, Weighting.T1])
def test_another_weighting_is_warned_of_when_the_tags_do_not_say(data, tagged):
    scan = replace(load_volume(data / "formats/reference/ge-pd-axial.nii.gz"), weighting=tagged)
    assert "meant for T1" in check_pixels(scan, ScanKind.BRAIN_T1)[0]


def test_an_echo_planar_volume_is_refused(data):
    scan = load_volume(data / "formats/other/fmri-4d.nii.gz")
    with pytest.raises(Refused, match="echo-planar"):
        check_pixels(replace(scan, affine=scan.affine * (1, 1, 2, 1)), ScanKind.BRAIN_MRI)


def test_half_precision_hardly_moves_the_doubt(monkeypatch, film, slab):
    def doubts():
        views = {Look.FRONTAL_FILM: frame(film), Look.HEAD_MR: frame(slab[0])}
        return [examine([view], [], shipped_reference()).doubt[look] for look, view in views.items()]

    exact = doubts()
    monkeypatch.setattr(features, "fast_precision", lambda: torch.autocast("cpu", torch.bfloat16))
    assert doubts() == pytest.approx(exact, abs=0.05)
