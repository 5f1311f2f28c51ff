import numpy as np
import pytest

from inference.checking.calibration.fitting import fit_reference
from inference.checking.calibration.samples import Sample, image_table
from inference.checking.looks import Contrast, Facing, Look
from inference.checking.reference import SHIPPED, Reference
from inference.checking.views import Plane

FEATURES = 200


def test_a_saved_reference_tells_its_looks_apart_and_finds_one_in_a_hundred_strange(tmp_path):
    random = np.random.default_rng(0)
    centres = dict(zip(Look, random.normal(size=(len(Look), FEATURES)), strict=True))

    def draw(look, count):
        return (centres[look] + random.normal(size=(count, FEATURES))).astype(np.float32)

    counts = {look: 600 if look in (Look.HEAD_MR, Look.FRONTAL_FILM) else 30 for look in Look}
    samples = [
        Sample(np.zeros((1, 1), np.uint8), look, f"{look} {n}", Plane(n % 3), [*Contrast][n % 3], [*Facing][n % 3])
        for look, count in counts.items()
        for n in range(count)
    ]
    fit_reference(samples, np.concatenate([draw(*each) for each in counts.items()])).save(tmp_path / "reference")
    reference = Reference.load(tmp_path / "reference")

    for index, look in enumerate(Look):
        assert reference.look.probabilities(draw(look, 20) / reference.scale).mean(axis=0).argmax() == index
    cloud = reference.clouds[Look.HEAD_MR]
    assert (cloud.strangeness(draw(Look.HEAD_MR, 2000) / reference.scale) > 1).mean() == pytest.approx(0.01, abs=0.01)
    assert (cloud.strangeness(draw(Look.HEAD_CT, 100) / reference.scale) > 1).all()


def test_the_shipped_reference_stays_small():
    assert SHIPPED.stat().st_size < 2_000_000


def test_a_label_reaches_the_copies_of_a_slice_but_not_a_patients_other_films(data):
    looks = image_table(data).groupby("patient").look.agg(set)
    assert all(each == {Look.HEAD_CT} for each in looks if Look.HEAD_CT in each)
    assert any(each == {Look.LATERAL_FILM, Look.FRONTAL_FILM} for each in looks)
