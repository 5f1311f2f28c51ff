import numpy as np
import pytest

from inference.models.cards import read_model
from inference.models.model import Model
from inference.prediction import predict
from inference.prepared import SIZE, Prepared
from inference.scans import Patient, Slices, Study
from inference.starters import starter_file


@pytest.mark.parametrize(("slices", "knows_volumes", "its_own"), [(1, False, True), (8, False, False), (8, True, True)])
def test_the_starter_scores_a_volume_for_a_tumor_model_that_has_seen_none(slices, knows_volumes, its_own):
    starter, weights = read_model(starter_file("brain-tumor"))
    card = starter.model_copy(update={"version": "federated", "knows_volumes": knows_volumes})
    images = np.full((slices, SIZE, SIZE), 100, np.uint8)
    study = Study(Slices(()), Patient(), (), ())
    result = predict(Model(card, weights), study, Prepared(images, images > 0)).result
    assert result.model == ("federated" if its_own else starter.version)
    assert ("single slices" in str(result.warnings)) != its_own
