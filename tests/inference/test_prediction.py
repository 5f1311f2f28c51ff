import cv2
import numpy as np
import pytest

from federation.comparing.comparison import Setup
from inference.errors import Refused
from inference.models.cards import read_model
from inference.models.layout import Layout
from inference.models.model import Model
from inference.prediction import predict
from inference.prepared import SIZE, Prepared
from inference.scans import Patient, Slices, Study
from inference.starters import starter_file
from inference.tasks import TASKS
from tests.inference.training.phantoms import phantom_dataset, prepared_phantoms


def study(age=None):
    return Study(Slices(()), Patient(age=age), (), ())


def blank(slices):
    images = np.full((slices, SIZE, SIZE), 100, np.uint8)
    return Prepared(images, images > 0)


@pytest.mark.parametrize(("slices", "knows_volumes", "its_own"), [(1, False, True), (8, False, False), (8, True, True)])
def test_the_starter_scores_a_volume_for_a_tumor_model_that_has_seen_none(slices, knows_volumes, its_own):
    starter, weights = read_model(starter_file("brain-tumor"))
    card = starter.model_copy(update={"version": "federated", "knows_volumes": knows_volumes})
    result = predict(Model(card, weights), study(), blank(slices)).result
    assert result.model == ("federated" if its_own else starter.version)
    assert ("cannot judge a whole volume" in str(result.warnings)) != its_own


def test_the_alzheimer_starter_says_what_its_mci_means_and_scores_no_young_patient():
    model = Model.load(starter_file("alzheimer"))
    result = predict(model, study(75), blank(1)).result
    assert "MCI means CDR 0.5" in str(result.warnings)
    assert (list(result.scores), sum(result.scores.values())) == (["CN", "MCI", "AD"], pytest.approx(1, abs=1e-5))
    with pytest.raises(Refused, match="The patient is 25, and the model was trained on people aged 60 to"):
        predict(model, study(25), blank(1))


@pytest.fixture(scope="module")
def phantom_model(tmp_path_factory):
    task, examples = TASKS["phantom"], phantom_dataset(tmp_path_factory.mktemp("phantoms"), range(50))
    trained = Setup(task, task.recipe, task.recipe.rounds).train([examples])
    return Model(trained.card, trained.weights)


def test_the_exact_head_alone_gives_no_heat_map():
    card, weights = read_model(starter_file("brain-tumor"))
    Layout(TASKS[card.task], card.recipe).named(weights)["probe.out"][:] = 0
    assert predict(Model(card, weights), study(), blank(1)).heat is None


def test_no_heat_lies_outside_the_mask(phantom_model):
    images = prepared_phantoms((1001, True)).images
    masks = np.zeros(images.shape, bool)
    masks[:, :, : SIZE // 2] = True
    left, right = np.split(predict(phantom_model, study(), Prepared(images, masks)).heat, 2, axis=2)
    assert (left.any(), right.any()) == (True, False)


@pytest.mark.parametrize("place", [(80, 75), (150, 90), (85, 150)])
def test_the_heat_map_lands_on_a_planted_lesion(phantom_model, place):
    healthy = prepared_phantoms((1000, False))
    images = healthy.images.copy()
    lesion = cv2.circle(np.zeros((SIZE, SIZE), np.float32), place, 14, (1,), -1)
    images[0] = images[0] + cv2.GaussianBlur(lesion, (0, 0), 1.2) * 80
    before, after = (predict(phantom_model, study(), one) for one in (healthy, Prepared(images, healthy.masks)))
    assert (before.result.verdict, after.result.verdict) == ("normal", "finding")
    assert (after.heat.min(), after.heat.max(), before.heat.max() < 0.5) == (0, 1, True)
    heat = cv2.resize(after.heat[0], (SIZE, SIZE))
    hottest = np.unravel_index(heat.argmax(), heat.shape)[::-1]
    assert np.hypot(*np.subtract(hottest, place)) < 21  # the lesion's radius and half a patch
