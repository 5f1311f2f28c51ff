"""What runs learn, through the two Flower apps and masked sums."""

from dataclasses import replace

import numpy as np
import pytest

from federation.own_results import OwnResults
from federation.reports import RoundKind
from federation.simulation import Simulation
from inference.errors import Refused
from inference.examples import Split
from inference.models.cards import read_card, read_model
from inference.models.layout import Layout
from inference.models.model import Model
from inference.models.recipes import Strategy
from inference.prepared import Prepared
from inference.tasks import TASKS
from inference.training.local import LocalTrainer
from tests.inference.training.people import people, recipe_for
from tests.inference.training.phantoms import phantom_dataset, prepared_phantoms

DECLINE, AGE = "cognitive-decline", "brain-age"


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return people(tmp_path_factory.mktemp("people"), range(150))


@pytest.fixture(scope="module")
def phantoms(tmp_path_factory):
    return phantom_dataset(tmp_path_factory.mktemp("phantoms"), range(60))


def cut(examples, *cuts):
    return [examples[start:end] for start, end in zip((0, *cuts), (*cuts, None), strict=True)]


def train(task, sites, folder, recipe, rounds=None, **terms):
    path, reports = Simulation(task, sites, rounds or recipe.rounds, folder, recipe, **terms).run()
    return *read_model(path), reports


def latest(folder, number):
    return np.fromfile(folder / "coordinator" / f"weights-{number}.f32", np.float32)


def test_four_sites_learn_to_find_a_lesion(phantoms, tmp_path):
    path, reports = Simulation("phantom", cut(phantoms, 15, 30, 45), 3, tmp_path).run()

    model = Model.load(path)
    said = [model.score(prepared_phantoms((seed, bool(seed % 2)))).outputs.argmin() for seed in range(100, 116)]
    assert np.mean(said == np.arange(16) % 2) >= 0.85
    assert [report.kind for report in reports] == [RoundKind.HEAD, RoundKind.FINE_TUNE, RoundKind.FINE_TUNE]
    assert [(site.patients, site.metric) for site in reports[0].sites] == [(15, None)] * 4
    assert reports[0].loss == pytest.approx(np.mean([site.loss for site in reports[0].sites]))
    card, kept = model.card, reports[model.card.kept_round - 1]
    assert (card.patients, card.sites, card.rounds, card.synthetic) == (48, 4, 3, True)
    assert card.metric == kept.metric == pytest.approx(max(report.metric for report in reports))


def test_dementia_stages_are_learned_from_a_planted_signal(tmp_path):
    task, examples = TASKS["dementia-stage"], phantom_dataset(tmp_path, range(0, 120, 2))
    rows, columns = np.ogrid[-112:112, -112:112]
    for number, example in enumerate(examples):
        images = Prepared.load(example.prepared).images.copy()
        images[:, (rows / 1.5) ** 2 + columns**2 < (14 + 12 * (number % 4)) ** 2] = 25  # ventricles widen by stage
        Prepared(images, images > 0).save(example.prepared)
        split = Split.TEST if number < 12 else Split.TRAIN
        examples[number] = replace(example, labels=(task.labels[number % 4],), split=split)
    card, *_ = train(task.name, cut(examples, 20, 40), tmp_path / "run", task.recipe, rounds=3)
    assert card.evaluation.auroc.value > 0.8


@pytest.mark.parametrize("cuts", [(25,), (10, 20, 45)])
def test_the_federated_head_is_the_pooled_one(phantoms, tmp_path, cuts):
    skewed, recipe = sorted(phantoms, key=lambda example: example.labels), TASKS["phantom"].recipe
    _, pooled, _ = train("phantom", [skewed], tmp_path / "pooled", recipe, rounds=1)
    _, federated, _ = train("phantom", cut(skewed, *cuts), tmp_path / "federated", recipe, rounds=1)
    np.testing.assert_allclose(federated, pooled, rtol=0, atol=1e-4)


def test_brain_age_reaches_the_pooled_solution_though_each_site_sees_one_generation(tmp_path):
    by_age = sorted(people(tmp_path, range(200), AGE), key=lambda example: example.age)
    _, pooled, _ = train(AGE, [by_age], tmp_path / "pooled", recipe_for(AGE))
    card, federated, _ = train(AGE, cut(by_age, 50, 100, 150), tmp_path / "federated", recipe_for(AGE))
    np.testing.assert_allclose(federated, pooled, rtol=1e-6, atol=1e-4)
    assert card.evaluation.mae.value < 5


def test_a_round_is_the_mean_of_the_sites_models_by_patients(cohort, tmp_path):
    sites, recipe = cut(cohort, 50), recipe_for(DECLINE)
    _, head, _ = train(DECLINE, sites, tmp_path / "head", recipe)
    simulation = Simulation(DECLINE, sites, 2, tmp_path, recipe)
    simulation.run()

    trainers = [LocalTrainer(TASKS[DECLINE], recipe, site, lambda *_: None) for site in sites]
    own = [trainer.fine_tune(head, simulation.plan.stretch(2)).weights for trainer in trainers]
    np.testing.assert_allclose(latest(tmp_path, 2), np.average(own, axis=0, weights=[30, 60]), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("strategy", list(Strategy))
def test_each_strategy_learns_planted_decline_from_nothing(cohort, tmp_path, strategy):
    recipe = recipe_for(DECLINE, "published", strategy=strategy, rounds=4, server_rate=0.1)
    card, _, reports = train(DECLINE, cut(cohort, 50, 100), tmp_path, recipe)
    assert reports[-1].loss < reports[0].loss < np.log(2)
    assert card.evaluation.auroc.value > 0.9


def test_scaffold_undoes_the_drift_of_sites_that_differ(tmp_path):
    by_age = sorted(people(tmp_path, range(100), AGE), key=lambda example: example.age)

    def distance(strategy):
        recipe = recipe_for(AGE, "published", strategy=strategy, rounds=8, batch=64, epochs=8, rate=0.1)
        train(AGE, cut(by_age, 50), tmp_path / strategy, recipe)
        return np.linalg.norm((latest(tmp_path / strategy, 8) - solved)[: Layout(TASKS[AGE], recipe).trained_size])

    train(AGE, [by_age], tmp_path / "pooled", recipe_for(AGE, "published", rounds=1, batch=64, epochs=150, rate=0.1))
    solved = latest(tmp_path / "pooled", 1)
    assert distance("scaffold") < distance("fedavg") / 2


def test_rounds_that_do_harm_are_not_kept_and_end_the_run_early(cohort, tmp_path):
    recipe = recipe_for(DECLINE, strategy="fedadam", server_rate=10, patience=2)
    card, _, reports = train(DECLINE, cut(cohort, 50), tmp_path, recipe, rounds=9)
    assert (card.kept_round, card.rounds, len(reports), card.metric) == (1, 3, 3, reports[0].metric)


def test_a_small_federation_keeps_what_the_model_that_it_builds_on_knew(cohort, tmp_path):
    recipe = recipe_for(DECLINE)
    base, _ = Simulation(DECLINE, [cohort], 1, tmp_path / "base", recipe).run()
    few = people(tmp_path, [2, 3, 4, 7, 8, 9, *(seed for seed in range(200, 400) if seed % 5 < 2)])

    built, *_ = train(DECLINE, [few], tmp_path / "built", recipe, base=base)
    anew, *_ = train(DECLINE, [few], tmp_path / "anew", recipe)

    assert (built.base, built.patients, anew.patients) == (read_card(base).version, 90, 6)
    assert built.metric > built.base_metric - 0.02
    assert built.evaluation.auroc.value > anew.evaluation.auroc.value + 0.05
    with pytest.raises(Refused, match="does not fit the recipe"):
        train(DECLINE, [few], tmp_path / "other", recipe.with_changes(columns=("age",)), base=base)


def test_a_site_that_only_evaluates_tests_on_all_its_patients_and_changes_nothing(cohort, tmp_path):
    sites, recipe = cut(cohort, 50, 100), recipe_for(DECLINE)
    _, without, _ = train(DECLINE, sites[:2], tmp_path / "without", recipe)
    card, weights, reports = train(DECLINE, sites, tmp_path, recipe, evaluators=1, siloed=True)

    np.testing.assert_array_equal(weights, without)
    assert (reports[0].asked, card.sites, card.evaluation.patients, card.siloed) == ((2, 3), 2, 70, None)
    trains, evaluates = OwnResults.find(tmp_path / "site-2"), OwnResults.find(tmp_path / "site-4")
    assert (trains.federated.patients, trains.siloed.patients) == (10, 10)
    assert (evaluates.federated.patients, evaluates.siloed) == (50, None)


def test_the_card_has_the_siloed_models_figures_on_the_same_patients(cohort, tmp_path):
    card, *_ = train(DECLINE, cut(cohort, 50, 100), tmp_path, recipe_for(DECLINE), siloed=True)
    assert card.evaluation.patients == card.siloed.patients == 30
