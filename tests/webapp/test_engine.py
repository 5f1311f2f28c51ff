"""What the engine adds to a prediction. Its tests of real scans are in tests/end_to_end."""

import nibabel
import numpy as np
import pytest

from inference.models.cards import save_model
from inference.models.layout import Layout
from inference.prepared import Prepared
from inference.reading import read_study
from inference.scans import Patient
from inference.tasks import TASKS
from tests.inference.models.cards import card_for
from tests.inference.reading.studies import AFFINE, HEAD, film, series, write
from workers.children import engine


@pytest.mark.parametrize(("sform", "qform", "oriented"), [(1, 1, True), (0, 0, False), (1, -1, False)])
def test_a_volumes_sides_are_known_only_if_its_file_leaves_no_doubt(tmp_path, sform, qform, oriented):
    image = nibabel.Nifti1Image(HEAD, AFFINE)
    image.set_sform(AFFINE, code=sform)
    image.set_qform(AFFINE @ np.diag([qform or 1, 1, 1, 1]), code=abs(qform))
    image.to_filename(tmp_path / "head.nii")
    assert engine.is_oriented(read_study([tmp_path])) == oriented


def test_a_dicom_series_has_sides_and_a_film_has_none(tmp_path):
    studies = [read_study([write(tmp_path / name, files)]) for name, files in (("a", series()), ("b", [film()]))]
    assert list(map(engine.is_oriented, studies)) == [True, False]


def test_a_typed_age_reaches_the_model(tmp_path, settings, monkeypatch):
    monkeypatch.setattr(engine, "warm", lambda report: None)
    (tmp_path / "files").mkdir()
    (tmp_path / "files" / "one.csv").write_text("subject,eTIV,Left-Hippocampus\np1,1500000,3500\n")
    given = (tmp_path, "brain-age", "", Patient(age=61.5, sex="F"), age_model(tmp_path), settings.HOME.cache, "heat")
    outcome = engine.analyse(lambda stage: None, *given)
    assert (outcome.result.scores, outcome.slices, outcome.heat) == ({"years": 70, "gap": 8.5}, 0, "")


def age_model(folder):
    """It answers 70 years to everyone."""
    recipe = TASKS["brain-age"].recipe.with_changes(columns=("eTIV",))
    layout = Layout(TASKS["brain-age"], recipe)
    weights = layout.untrained()
    layout.named(weights)["head.bias"][:] = 70
    save_model(folder / "model", card_for("brain-age", recipe=recipe), weights)
    return folder / "model"


def test_a_typed_age_and_sex_become_measures_where_the_table_has_none(tmp_path, settings, monkeypatch):
    monkeypatch.setattr(engine, "warm", lambda report: None)
    (tmp_path / "files").mkdir()
    (tmp_path / "files" / "one.csv").write_text("subject,age,eTIV,Left-Hippocampus\np1,70,1500000,3500\n")
    for sex, number in (("F", 0), ("M", 1)):
        given = (
            tmp_path,
            "brain-age",
            "",
            Patient(age=61.5, sex=sex),
            age_model(tmp_path),
            settings.HOME.cache,
            "heat",
        )
        measures = Prepared.load(tmp_path / engine.analyse(lambda stage: None, *given).prepared).measures
        assert (measures["age"], measures["sex"]) == (70, number)
