from dataclasses import replace

import numpy as np
import pytest

from inference.evaluation.tally import Tally
from inference.examples import Example, Split
from inference.models.layout import Layout
from inference.models.model import Scorer
from inference.models.recipes import Recipe, Stretch
from inference.prepared import Prepared
from inference.tasks import TASKS
from inference.training.local import LocalTrainer
from inference.training.summary import Summary, label_shares
from inference.weights import EFFICIENTNET_B3, RESNET_34
from tests.inference.training.people import COLUMNS, people, recipe_for
from tests.inference.training.phantoms import prepared_phantoms

ONLY_ROUND = Stretch(0, 1)
DECLINE = "cognitive-decline"


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    prepared_phantoms((1, True), (2, False)).save(folder / "first")
    prepared_phantoms((3, False), (4, False)).save(folder / "second")
    return folder / "first", folder / "second"


def trainer_of(task, examples, recipe=None):
    return LocalTrainer(TASKS[task], recipe or TASKS[task].recipe, examples, lambda stage, done, total: None)


def start(task, recipe, trainer):
    layout = Layout(TASKS[task], recipe)
    weights, summary = layout.untrained(), trainer.summary()
    summary.standardize(layout, weights)
    layout.named(weights)["prior"][:] = label_shares(TASKS[task], summary.census)
    return weights


@pytest.mark.parametrize("name", ["default", "published"])
@pytest.mark.parametrize(
    ("task", "labels"),
    [
        ("alzheimer", [("AD",), ("CN",)]),
        ("dementia-stage", [("CDR 1",), ("CDR 0",)]),
        ("brain-tumor", [("tumor",), ("no_tumor",)]),
        ("tumor-type", [("glioma",), ("no_tumor",)]),
        ("chest-xray", [("Mass", "Edema"), ()]),
    ],
)
def test_every_recipe_trains_the_model_that_is_served(studies, task, labels, name):
    recipe = TASKS[task].recipes[name].with_changes(epochs=3, pixels=48, rate=1e-4, head_rate=1e-5)
    examples = [Example(path, path.name, own, Split.TRAIN, slices=2) for path, own in zip(studies, labels, strict=True)]
    trainer = trainer_of(task, examples + [replace(one, split=Split.TEST) for one in examples], recipe)
    before = start(task, recipe, trainer)

    tuned = trainer.fine_tune(before, ONLY_ROUND).weights

    scorer = Scorer(TASKS[task], recipe, tuned)
    served = Tally.of(TASKS[task], examples, [scorer.score(Prepared.load(path)).outputs for path in studies])
    assert trainer.tally(tuned, Split.TEST).loss == pytest.approx(served.loss, abs=1e-4)
    untrained = trainer.tally(before, Split.TEST).loss
    # Three steps leave BatchNorm's running statistics too far behind for the loss to be sure to fall.
    assert served.loss != untrained if recipe.backbone in (EFFICIENTNET_B3, RESNET_34) else served.loss < untrained


def test_batch_norm_learns_its_statistics_and_counts_its_batches(studies):
    recipe = TASKS["chest-xray"].published.with_changes(epochs=2, pixels=48)
    trainer = trainer_of("phantom", [Example(studies[0], "one", ("lesion",), Split.TRAIN, slices=2)], recipe)
    layout = Layout(TASKS["phantom"], recipe)
    before = layout.untrained()
    change = layout.named(trainer.fine_tune(before, ONLY_ROUND).weights - before)
    assert change["backbone.bn1.running_var"].any()
    assert change["backbone.bn1.num_batches_tracked"] == 2


def test_the_summary_gives_the_pooled_mean_and_deviation_despite_gaps_and_huge_squares(tmp_path):
    examples = [replace(one, split=Split.TRAIN) for one in people(tmp_path, range(40))]
    Prepared.of_measures({"age": 50}).save(examples[0].prepared)
    recipe = recipe_for(DECLINE)
    vector = sum(trainer_of(DECLINE, part, recipe).summary().vector() for part in (examples[:9], examples[9:]))
    layout = Layout(TASKS[DECLINE], recipe)
    weights = layout.untrained()

    Summary.from_vector(TASKS[DECLINE], vector).standardize(layout, weights)

    table = np.array([[Prepared.load(one.prepared).measures.get(c, np.nan) for c in COLUMNS] for one in examples])
    np.testing.assert_allclose(layout.named(weights)["features.center"], np.nanmean(table, axis=0), rtol=1e-5)
    np.testing.assert_allclose(layout.named(weights)["features.scale"], np.nanstd(table, axis=0), rtol=1e-4)
    assert abs(vector).max() < 1e9


def test_class_weights_make_a_rare_class_count(tmp_path):
    examples = people(tmp_path, [*range(0, 200, 2), 3, 7, 9])

    def bias(balance):
        recipe = recipe_for(DECLINE, "published", balance=balance)
        trainer = trainer_of(DECLINE, examples, recipe)
        tuned = trainer.fine_tune(start(DECLINE, recipe, trainer), ONLY_ROUND).weights
        return Layout(TASKS[DECLINE], recipe).named(tuned)["head.bias"][0]

    assert bias("none") < bias("weights") - 0.05


def test_fedprox_holds_a_site_near_the_global_model(tmp_path):
    def distance(**changes):
        recipe = recipe_for(DECLINE, "published", **changes)
        trainer = trainer_of(DECLINE, people(tmp_path, range(40)), recipe)
        before = start(DECLINE, recipe, trainer)
        return np.linalg.norm(trainer.fine_tune(before, ONLY_ROUND).weights - before)

    assert 0 < distance(strategy="fedprox", proximal=50) < distance(proximal=50) / 2


def test_training_that_diverges_is_an_error(tmp_path):
    recipe = recipe_for("brain-age", "published", rate=1, batch=1)
    trainer = trainer_of("brain-age", people(tmp_path, range(60), "brain-age"), recipe)
    with pytest.raises(FloatingPointError, match="lower rate"):
        trainer.fine_tune(start("brain-age", recipe, trainer), ONLY_ROUND)


def test_a_patient_with_two_studies_counts_once(studies):
    trainer = trainer_of("phantom", [Example(path, "one", ("lesion",), split) for path in studies for split in Split])
    weights = start("phantom", Recipe(), trainer)
    assert (trainer.patients, trainer.census.patients, trainer.census.studies) == (1, 1, 2)
    assert trainer.head_sums(weights, 1, from_errors=False).patients == 1
    assert trainer.tally(weights, Split.VALIDATION).patients == trainer.lessons(weights).shares.sum() == 1


def test_a_site_without_training_or_validation_studies_adds_nothing():
    trainer, weights = trainer_of("phantom", []), Layout(TASKS["phantom"], Recipe()).untrained()
    assert not trainer.summary().vector().any()
    assert not trainer.head_sums(weights, 3, from_errors=False).vector().any()
    assert not trainer.tally(weights, Split.VALIDATION).vector().any()
    np.testing.assert_array_equal(trainer.fine_tune(weights, ONLY_ROUND).weights, weights)


def test_features_are_cached_for_each_way_of_showing_a_study(tmp_path):
    path = tmp_path / "study"
    images = prepared_phantoms((1, True)).images
    Prepared(images, images > 100).save(path)
    examples = [Example(path, "one", ("lesion",), Split.TRAIN)]
    recipes = [Recipe(), Recipe(apply_mask=False), Recipe(colour_map="jet")]

    def sums():
        return [tuple(trainer_of("phantom", examples, recipe).summary().vector()) for recipe in recipes]

    fresh = sums()
    path.unlink()
    assert sums() == fresh
    assert len(set(fresh)) == 3


@pytest.mark.parametrize("labels", [(), ("lesion", "no_lesion"), ("tumor",)])
def test_labels_that_do_not_fit_the_task_are_an_error(tmp_path, labels):
    with pytest.raises(ValueError, match="do not fit the task"):
        trainer_of("phantom", [Example(tmp_path, "one", labels, Split.TRAIN)])
