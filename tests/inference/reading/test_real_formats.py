"""Every row of formats/expected.csv."""

import csv
import shutil

import nibabel
import numpy as np
import pytest
from PIL import Image

from inference.reading import choosing, export_scan, read_study
from inference.scans import Patient, ScanKind, Weighting
from tests.inference.reading.studies import only_image, refusal

VOLUMES = {
    "dicom-mr/ge-pd-axial": "ge-pd-axial",
    "dicom-mr/siemens-mprage-sag-j2k": "siemens-mprage-sag-j2k",
    "dicom-mr/siemens-xa30-enhanced-t1.dcm": "siemens-xa30-enhanced-t1",
    "dicom-mr/siemens-xa30-phantom-study.zip": "siemens-xa30-phantom-study_5001",
    "nifti/derived-lia.mgz": "siemens-xa30-enhanced-t1",
    "nifti/derived-sagittal-PIL-qform-only.nii.gz": "siemens-xa30-enhanced-t1",
}
REFERENCE_FILMS = {  # the mean error allowed, of 255
    "dicom-xr/cr-pa-mono1-15bit-j2k.dcm": 2,
    "dicom-xr/derived-dx-pa-mono2-12bit-voilut.dcm": 0.5,
    "images/derived-chest-16bit.png": 0.5,
    "images/derived-chest-exif6.jpg": 1.5,
}
OTHER_FILMS = [
    "dicom-xr/cr-pa-mono1-10bit-no-preamble",
    "dicom-xr/cr-pa-mono2-8bit-jpeg-siim.dcm",
    "images/chest-nih.png",
]
UNTAGGED = [
    "nifti/analyze-avg152T1.hdr",
    "nifti/las-avg152-LR-marker.nii.gz",
    "nifti/stripped-gd-t1.nii.gz",
    "other/ct-head-phantom.nii.gz",  # only its pixels give it away
]
REFUSED = {
    "dicom-mr/dicomdir-pydicom": "2 different patients.*77654033.*98890234.*None of its series",
    "nifti/big-endian-tiny.nii": "covers only 66 x 82 x 50 mm",
    "other/encapsulated-pdf.dcm": "a document",
    "other/fmri-4d.nii.gz": "4D",
    "other/fmri-enhanced-3vols.zip": "BOLD",
    "other/structured-report.dcm": "a report",
    "other/ultrasound-j2k.dcm": "ultrasound",
    "other/voi-lut-test-pattern.dcm": "modality is OT",
    "other/xr-hip-jpeg12.dcm": "hip",
    "other/xr-lower-leg-mono1.dcm": "extremity",
}


@pytest.fixture
def formats(data):
    return data / "formats"


def test_every_row_is_tested(formats):
    rows = {row["path"] for row in csv.DictReader((formats / "expected.csv").read_text().splitlines())}
    assert rows == {*VOLUMES, *REFERENCE_FILMS, *OTHER_FILMS, *UNTAGGED, *REFUSED}


@pytest.mark.parametrize("path", VOLUMES)
def test_an_exported_volume_equals_the_reference(formats, tmp_path, path):
    export_scan(read_study([formats / path], ScanKind.BRAIN_T1).scan, tmp_path / "out.nii")
    ours = nibabel.load(tmp_path / "out.nii")
    reference = nibabel.as_closest_canonical(nibabel.load(formats / "reference" / f"{VOLUMES[path]}.nii.gz"))
    assert np.array_equal(ours.dataobj, reference.dataobj)
    assert np.allclose(ours.affine, reference.affine, atol=0.1)


@pytest.mark.parametrize("path", REFERENCE_FILMS)
def test_an_exported_film_matches_the_reference(formats, tmp_path, path):
    export_scan(read_study([formats / path], ScanKind.CHEST_FILM).scan, tmp_path / "out.png")
    reference = Image.open(formats / "reference/chest-rg1-display.png")
    ours = Image.open(tmp_path / "out.png").resize(reference.size, Image.LANCZOS)
    assert np.abs(np.asarray(ours, float) - np.asarray(reference)).mean() < REFERENCE_FILMS[path]


@pytest.mark.parametrize("path", OTHER_FILMS)
def test_lungs_are_darker_than_the_spine(formats, path):
    image = np.asarray(Image.fromarray(only_image(formats / path, ScanKind.CHEST_FILM)).resize((20, 20), Image.BOX))
    assert image[6:10, 5:7].mean() < image[10:15, 9:11].mean() - 0.15


@pytest.mark.parametrize("path", UNTAGGED)
def test_an_untagged_volume_reads_as_nibabel_does(formats, path):
    study = read_study([formats / path], ScanKind.BRAIN_T1)
    reference = nibabel.as_closest_canonical(nibabel.squeeze_image(nibabel.load(formats / path)))
    assert np.allclose(study.scan.voxels, reference.get_fdata(), rtol=1e-6)
    assert np.allclose(study.scan.affine, reference.affine)
    assert any("left and right are assumed" in warning for warning in study.warnings) == path.endswith(".hdr")


@pytest.mark.parametrize("path", REFUSED)
def test_refused_for_every_task(formats, path):
    assert not any(series.usable for series in refusal(formats / path, REFUSED[path]).series)
    for kind in ScanKind:
        assert refusal(formats / path, None, kind).series or kind is ScanKind.MEASURES  # which lists no series


def test_big_endian_values_are_right(formats, monkeypatch):
    monkeypatch.setattr(choosing, "_LEAST_EXTENT", (0, 0, 0))
    path = formats / "nifti/big-endian-tiny.nii"
    assert np.array_equal(read_study([path]).scan.voxels, nibabel.as_closest_canonical(nibabel.load(path)).dataobj)


def test_thick_proton_density_is_taken_with_warnings(formats):
    study = read_study([formats / "dicom-mr/ge-pd-axial"], ScanKind.BRAIN_MRI)
    assert study.scan.weighting is Weighting.PD
    assert "proton density" in study.warnings[0]
    assert "20 thick slices, 7.0 mm" in study.warnings[1]
    assert study.patient == Patient("123565", study.patient.name, 28, "F")


def test_each_skipped_series_says_why(formats):
    series = read_study([formats / "dicom-mr/siemens-xa30-phantom-study.zip"], ScanKind.BRAIN_T1).series
    expected = {"99": "report", "2001": "scout", "3001": "scout", "4001": "scout", "7001": "BOLD", "7002": "BOLD"}
    reasons = {one.id.split("-")[0]: one.reason for one in series if not one.used}
    assert reasons.keys() == expected.keys()
    assert all(word in reasons[number] for number, word in expected.items())


@pytest.mark.parametrize(("given", "other"), [("hdr", "img"), ("img", "hdr")])
def test_half_of_a_pair_finds_the_other_or_asks_for_it(formats, tmp_path, given, other):
    path = formats / f"nifti/analyze-avg152T1.{given}"
    assert read_study([path]).scan.voxels.shape == (91, 109, 91)
    shutil.copy(path, tmp_path)
    refusal(tmp_path, f"Send its .{other} file")
