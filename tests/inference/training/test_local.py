import numpy as np
import pytest

from inference.examples import Example, Split
from inference.models.backbones import backbone
from inference.models.cards import Card
from inference.models.layout import Layout
from inference.models.model import Model
from inference.models.recipes import Recipe
from inference.prepared import Prepared
from inference.tasks import TASKS
from inference.training.local import LocalTrainer
from tests.inference.training.phantoms import prepared_phantoms

RECIPE = Recipe()


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    prepared_phantoms((1, True), (2, False)).save(folder / "first")
    prepared_phantoms((3, False)).save(folder / "second")
    return folder / "first", folder / "second"


def trainer_of(task, examples, recipe=RECIPE):
    return LocalTrainer(TASKS[task], recipe, examples, lambda stage, done, total: None)


def start(task):
    labels = len(TASKS[task].labels)
    weight = np.random.default_rng(0).normal(0, 0.02, (labels, RECIPE.features))
    return Layout(TASKS[task], RECIPE).with_head(weight, np.zeros(labels))


@pytest.mark.parametrize(
    ("task", "labels"),
    [
        ("alzheimer", [("AD",), ("CN",)]),
        ("brain-tumor", [("tumor",), ("no_tumor",)]),
        ("chest-xray", [("Mass", "Edema"), ()]),
    ],
)
def test_fine_tuning_lowers_the_loss_that_the_served_model_has(studies, task, labels):
    pairs = list(zip(studies, labels, strict=True))
    trainer = trainer_of(task, [Example(path, path.name, names, split) for path, names in pairs for split in Split])
    frozen = [parameter.sum().item() for parameter in backbone(RECIPE.backbone).parameters()]

    tuned = trainer.fine_tune(start(task), seed=0)

    card = Card(task=task, recipe=RECIPE, patients=2, sites=1, rounds=2, kept_round=2, metric_name="", metric=None)
    model, losses = Model(card, tuned, backbone(RECIPE.backbone)), []
    for path, names in pairs:
        scores = model.score(Prepared.load(path)).scores
        if TASKS[task].multi_label:
            losses.append(np.mean([-np.log(p if label in names else 1 - p) for label, p in scores.items()]))
        else:
            losses.append(-np.log(scores[names[0]]))
    assert trainer.validate(tuned).loss == pytest.approx(np.mean(losses), abs=1e-4)
    assert trainer.validate(tuned).loss < trainer.validate(start(task)).loss
    assert not Layout(TASKS[task], RECIPE).is_head_only(tuned)
    assert frozen == [parameter.sum().item() for parameter in backbone(RECIPE.backbone).parameters()]


def test_a_patient_with_two_studies_counts_once(studies):
    trainer = trainer_of("phantom", [Example(path, "one", ("lesion",), split) for path in studies for split in Split])
    assert (trainer.patients, trainer.training_patients, trainer.training_studies) == (1, 1, 2)
    assert trainer.head_sums(1).patients == trainer.validate(start("phantom")).patients == 1


def test_a_site_without_training_or_validation_studies_adds_nothing():
    trainer = trainer_of("phantom", [])
    assert not trainer.head_sums(3).vector().any()
    assert not trainer.validate(start("phantom")).vector().any()
    np.testing.assert_array_equal(trainer.fine_tune(start("phantom"), seed=0), start("phantom"))


def test_features_are_cached_for_each_way_of_showing_a_study(tmp_path):
    path = tmp_path / "study"
    images = prepared_phantoms((1, True)).images
    Prepared(images, images > 100).save(path)
    examples = [Example(path, "one", ("lesion",), Split.TRAIN)]
    recipes = [Recipe(), Recipe(apply_mask=False), Recipe(colour_map="jet")]

    def sums():
        return [tuple(trainer_of("phantom", examples, recipe).head_sums(4).vector()) for recipe in recipes]

    fresh = sums()
    path.unlink()
    assert sums() == fresh
    assert len(set(fresh)) == 3


@pytest.mark.parametrize("labels", [(), ("lesion", "no_lesion"), ("tumor",)])
def test_labels_that_do_not_fit_the_task_are_an_error(tmp_path, labels):
    with pytest.raises(ValueError, match="do not fit the task"):
        trainer_of("phantom", [Example(tmp_path, "one", labels, Split.TRAIN)])
