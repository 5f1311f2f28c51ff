"""`inspect`, `brain-mask` and `predict`, on every file of the formats folder."""

import csv
import json
import subprocess
import sys

import nibabel
import numpy as np
import pytest
from PIL import Image

from inference.preprocessing.tuning.references import dice
from workers.cli import main

HEADS = {
    "dicom-mr/ge-pd-axial",
    "dicom-mr/siemens-mprage-sag-j2k",
    "dicom-mr/siemens-xa30-enhanced-t1.dcm",
    "nifti/analyze-avg152T1.hdr",
    "nifti/derived-lia.mgz",
    "nifti/derived-sagittal-PIL-qform-only.nii.gz",
    "nifti/las-avg152-LR-marker.nii.gz",
    "nifti/stripped-gd-t1.nii.gz",
}


@pytest.fixture
def wardround(capsys, monkeypatch):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")  # so that it is put back

    def run(*arguments):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as ended:
            return ended.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run


@pytest.fixture
def formats(data):
    return data / "formats"


@pytest.fixture
def accepted(formats):
    with (formats / "expected.csv").open() as table:
        return {row["path"]: row["right_result"].startswith("ACCEPT") for row in csv.DictReader(table)}


@pytest.mark.parametrize("task", ["alzheimer", "chest-xray"])
def test_predict_scores_what_the_task_takes_and_refuses_the_rest(wardround, formats, accepted, task):
    code, out, _ = wardround("predict", "--task", task, "--json", *(formats / path for path in accepted))
    results = dict(zip(accepted, map(json.loads, out.splitlines()), strict=True))
    young = {path for path in HEADS if path.startswith("dicom")}  # aged 28 to 47, and the starter knows 60 and over
    wanted = HEADS - young if task == "alzheimer" else {path for path in accepted if accepted[path]} - HEADS
    assert code == 0
    assert {path for path, result in results.items() if result["status"] == "done"} == wanted
    for path, result in results.items():
        assert bool(result["scores"]) == bool(result["model"]) == (not result["reason"]) == (path in wanted)
    if task == "alzheimer":
        assert all("trained on people aged 60" in results[path]["reason"] for path in young)
        assert "left" in str(results["nifti/analyze-avg152T1.hdr"]["warnings"])


def test_inspect_accepts_what_should_be_and_gives_a_reason_for_the_rest(wardround, formats, accepted):
    for path, accept in accepted.items():
        code, out, error = wardround("inspect", formats / path)
        assert (code == 0 and "Refused" not in out) == accept, path
        assert len(error.splitlines()) == (code == 2), path


def test_inspect_exports_the_chosen_series_even_of_a_phantom(wardround, formats, tmp_path):
    study = formats / "dicom-mr/siemens-xa30-phantom-study.zip"
    _, out, _ = wardround("inspect", study, "--export", tmp_path / "out.nii.gz")
    assert "used    5001" in out
    assert "Refused for analysis" in out
    files = tmp_path / "out.nii.gz", formats / "reference/siemens-xa30-phantom-study_5001.nii.gz"
    assert np.array_equal(*(nibabel.as_closest_canonical(nibabel.load(file)).get_fdata() for file in files))


def test_a_brain_mask_lies_on_the_grid_of_its_input(wardround, formats, tmp_path):
    scan = formats / "nifti/derived-lia.mgz"
    assert wardround("brain-mask", scan, tmp_path / "mask.nii.gz")[0] == 0
    mask, image = nibabel.load(tmp_path / "mask.nii.gz"), nibabel.load(scan)
    assert mask.shape == image.shape
    assert np.allclose(mask.affine, image.affine, atol=1e-3)
    assert image.get_fdata()[mask.get_fdata() > 0].mean() > 2 * image.get_fdata().mean()


def test_a_slice_image_gets_a_mask_by_column_and_row(wardround, data, tmp_path):
    folder = data / "brain-masks" / "oasis1"
    with (folder / "index.csv").open() as index:
        row = next(row for row in csv.DictReader(index) if row["split"] == "test")
    assert wardround("brain-mask", folder / row["file"], tmp_path / "mask.nii.gz")[0] == 0
    found = nibabel.load(tmp_path / "mask.nii.gz").get_fdata()[:, :, 0].T > 0
    assert dice(found, np.asarray(Image.open(folder / row["mask"])) > 0) > 0.95


def test_no_brain_is_reported_in_a_phantom(wardround, formats, tmp_path):
    for path in ("dicom-mr/siemens-xa30-phantom-study.zip", "other/ct-head-phantom.nii.gz"):
        assert wardround("brain-mask", formats / path, tmp_path / "mask.nii.gz")[0] == 2
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("unheard-of", "invalid choice"),
        ("serve --role site --port 70000", "invalid port"),
        ("inspect missing.dcm", "no file or folder"),
        ("brain-mask scan.nii.gz mask.png", ".nii.gz"),
        ("brain-mask scan.nii.gz scan.nii.gz", "replace the scan"),
        ("predict --task phantom scan.png", "no starter model"),
        ("predict --task alzheimer --model missing.safetensors scan.nii", "cannot be opened"),
        ("demo --data missing", "holds none of"),
    ],
)
def test_bad_input_is_one_line_and_status_2(wardround, arguments, cause):
    code, _, error = wardround(*arguments.split())
    assert (code, len(error.splitlines())) == (2, 1)
    assert cause in error


def test_help_loads_neither_torch_nor_django():
    command = [sys.executable, "-X", "importtime", "-m", "workers.cli", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "argparse" in imported
    assert "torch" not in imported
    assert "django" not in imported
