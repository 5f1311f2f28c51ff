"""Files without DICOM tags: volumes and pictures."""

import nibabel
import numpy as np
import pytest
from PIL import Image

from inference.errors import Refused
from inference.reading import export_scan, read_study
from inference.scans import ScanKind, Slices
from tests.inference.reading.studies import AFFINE, FILM, HEAD, only_image, refusal

RAMP = FILM / FILM.max()
GRAY = (RAMP * 255).round().astype(np.uint8)


@pytest.mark.parametrize(
    ("image_type", "name"),
    [
        (nibabel.Nifti1Image, "a.nii.gz"),
        (nibabel.Nifti2Image, "a.nii"),
        (nibabel.Nifti1Pair, "a.img"),
        (nibabel.Nifti2Pair, "a.img.gz"),
        (nibabel.MGHImage, "a.mgh"),
    ],
)
def test_volume_formats(tmp_path, image_type, name):
    voxels = HEAD.astype(np.int16)
    voxels[:4, 0, 0] = 2, 0, 9, 0  # bare voxels that begin like a DICOM file
    image_type(voxels, AFFINE).to_filename(tmp_path / name)
    scan = read_study([tmp_path / name]).scan
    assert np.array_equal(scan.voxels, voxels)
    assert np.allclose(scan.affine, AFFINE)


def test_scaling_units_and_a_qform_that_disagrees(tmp_path):
    image = nibabel.Nifti1Image(HEAD, np.diag([0.001, 0.001, 0.001, 1]) @ AFFINE)
    image.set_qform(np.diag([-1, 1, 1, 1]), code=1, update_affine=False)
    image.header.set_xyzt_units("meter")
    image.header.set_slope_inter(0.5, -3)
    image.to_filename(tmp_path / "a.nii")
    study = read_study([tmp_path])
    assert np.array_equal(study.scan.voxels, HEAD * 0.5 - 3)
    assert np.allclose(study.scan.affine, AFFINE)
    assert "disagree" in study.warnings[0]


def test_values_that_are_not_finite_become_zero(tmp_path):
    voxels = HEAD.astype(float)
    voxels[0, 0, :3] = np.nan, -np.inf, 1e300
    nibabel.Nifti1Image(voxels, AFFINE).to_filename(tmp_path / "a.nii")
    study = read_study([tmp_path])
    assert study.scan.voxels[0, 0, :4].tolist() == [0, 0, 0, HEAD[0, 0, 3]]
    assert "not finite" in study.warnings[-1]
    nibabel.Nifti1Image(voxels * np.nan, AFFINE).to_filename(tmp_path / "a.nii")
    refusal(tmp_path, "blank")


def test_among_several_volumes_names_decide_or_the_clinician_must(tmp_path):
    for offset, name in enumerate(["t1", "t1ce", "flair", "seg"]):
        nibabel.Nifti1Image(HEAD + offset, AFFINE).to_filename(tmp_path / f"case_{name}.nii")
    assert np.array_equal(read_study([tmp_path], ScanKind.BRAIN_T1).scan.voxels, HEAD)
    assert np.array_equal(read_study([tmp_path], ScanKind.BRAIN_MRI).scan.voxels, HEAD + 1)
    (tmp_path / "case_flair.nii").rename(tmp_path / "other_t1.nii")
    refusal(tmp_path, "separate scans", ScanKind.BRAIN_T1)


@pytest.mark.parametrize(
    ("image", "format"),
    [
        *((Image.fromarray(GRAY).convert(mode), "PNG") for mode in ("L", "LA", "P", "RGB", "RGBA")),
        (Image.fromarray(GRAY).convert("CMYK"), "TIFF"),
        (Image.fromarray(GRAY).convert("CMYK"), "JPEG"),
        (Image.fromarray(FILM), "PNG"),
        (Image.fromarray((RAMP * 65535).astype(np.uint16)), "PNG"),
        (Image.fromarray(FILM.astype(">u2")), "TIFF"),
        (Image.fromarray(FILM.astype(np.int32) - 1000), "TIFF"),
        (Image.fromarray(FILM.astype(np.float32) / 7), "TIFF"),
    ],
)
def test_any_depth_or_color_gives_the_same_gray(tmp_path, image, format):
    image.save(tmp_path / "misnamed.dcm", format)
    assert np.allclose(only_image(tmp_path, ScanKind.CHEST_FILM), RAMP, atol=0.01)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_exif_orientation_is_applied_once(tmp_path, format):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GRAY)).save(tmp_path / "a", format, exif=exif)
    assert np.allclose(only_image(tmp_path), RAMP, atol=0.02)


def test_slices_are_in_natural_order_and_films_are_never_stacked(tmp_path):
    for number in (10, 2, 1):
        Image.fromarray(np.maximum(GRAY, number)).save(tmp_path / f"{number}.png")
    scan = read_study([tmp_path], ScanKind.BRAIN_T1).scan
    assert [round(image.min() * 255) for image in scan.images] == [1, 2, 10]
    listed = refusal(tmp_path, "3 separate scans", ScanKind.CHEST_FILM).series
    assert len(read_study([tmp_path], ScanKind.CHEST_FILM, listed[0].id).scan.images) == 1
    Image.fromarray(GRAY.T).save(tmp_path / "11.png")
    refusal(tmp_path, "differ in size", ScanKind.BRAIN_T1)


def test_slices_export_as_pages_that_read_back(tmp_path):
    slices = Slices((GRAY / np.float32(255), GRAY[::-1] / np.float32(255)))
    export_scan(slices, tmp_path / "a.tif")
    assert np.array_equal(read_study([tmp_path], ScanKind.BRAIN_MRI).scan.images, slices.images)
    refusal(tmp_path, "holds 2 images", ScanKind.CHEST_FILM)
    with pytest.raises(Refused, match=r"ends in \.png"):
        export_scan(Slices(slices.images[:1]), tmp_path / "a.nii.gz")
