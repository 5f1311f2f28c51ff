"""How far one patient can move a release, how much noise it gets, and what all releases spend together."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opacus.accountants import RDPAccountant
from scipy.stats import kstest, norm

from inference.evaluation.census import Census
from inference.evaluation.figures import evaluate
from inference.evaluation.tally import Tally
from inference.examples import Example, Split
from inference.models.encodings import Encodings
from inference.models.layout import Layout
from inference.models.networks import network_for
from inference.models.recipes import Stretch
from inference.prepared import Prepared
from inference.privacy.accounting import SAMPLING, Noise
from inference.privacy.descent import PrivateDescent
from inference.privacy.head import PrivateHead
from inference.privacy.local import PrivateTrainer
from inference.privacy.noise import Release, noised
from inference.privacy.summary import PrivateSummary
from inference.privacy.tally import PrivateTally
from inference.privacy.terms import Privacy
from inference.tasks import TASKS
from tests.inference.privacy.terms import privacy
from tests.inference.training.people import COLUMNS, people, recipe_for

TABLES = ["cognitive-decline", "brain-age"]


def quiet(stage, done, total):
    pass


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("people")


@pytest.fixture(scope="module")
def cohorts(folder):
    return {name: people(folder, range(5), name) for name in TABLES}


def totals(name, examples, weights):
    """Everything that a site computes from its patients, before noise."""
    task, recipe = TASKS[name], recipe_for(name)
    trainer = PrivateTrainer(task, recipe, examples, quiet)
    training = [one for one in examples if one.split is Split.TRAIN]
    patients = [[one for one in training if one.patient == own] for own in {one.patient for one in training}]
    descent = PrivateDescent(task, recipe, weights, Census.of(task, []), None)
    return {
        Split.TRAIN: [
            np.array([trainer.census.patients]),
            trainer.summary_total(PrivateSummary(task, recipe, privacy(), centers=True)),
            trainer.head_total(weights),
            descent.total(patients, Encodings(network_for(recipe))),
        ],
        **{split: [trainer.tally_total(weights, split)] for split in (Split.VALIDATION, Split.TEST)},
    }


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    name=st.sampled_from(TABLES),
    split=st.sampled_from(Split),
    studies=st.integers(1, 12),
    size=st.sampled_from([1, 1e4, 1e30]),
    seed=st.integers(0, 999),
)
def test_one_patient_moves_each_sum_of_their_split_by_at_most_one(cohorts, folder, name, split, studies, size, seed):
    """The largest size overflows the model on this patient alone, which must not fail."""
    random, others = np.random.default_rng(seed), cohorts[name]
    weights = np.float32(random.normal(size=Layout(TASKS[name], recipe_for(name)).size) * random.choice([1, 1e12]))
    Layout(TASKS[name], recipe_for(name)).named(weights)["prior"][:] = 0.5
    own = []
    for study in range(studies):
        path = folder / f"added-{study}.safetensors"
        Prepared.of_measures(dict(zip(COLUMNS[study % 2 :], random.normal(size=8) * size, strict=False))).save(path)
        own.append(replace(others[study % 5], prepared=path, patient="added", split=split))
    without, added = totals(name, others, weights), totals(name, others + own, weights)
    for one in Split:
        moves = [np.linalg.norm(after - before) for after, before in zip(added[one], without[one], strict=True)]
        assert (0 < max(moves) <= 1 + 1e-9) if one is split else max(moves) < 1e-9


def test_descent_leaves_batchnorms_statistics_alone(tmp_path):
    task = TASKS["phantom"]
    recipe = TASKS["chest-xray"].published.with_changes(pixels=32)
    layout, path = Layout(task, recipe), tmp_path / "study.safetensors"
    Prepared(np.full((2, 224, 224), 99, np.uint8), np.ones((2, 224, 224), bool)).save(path)
    weights = layout.untrained()
    descent = PrivateDescent(task, recipe, weights, Census.of(task, []), None)
    total = descent.total([[Example(path, "one", ("lesion",), Split.TRAIN)]], Encodings(network_for(recipe)))
    assert 0 < np.linalg.norm(total) <= 1 + 1e-9
    assert np.array_equal(descent.weights(), weights)


def test_noise_is_normal_with_its_deviation_and_never_repeats():
    first, second = (noised(np.full(100_000, 7.0), 3) for _ in range(2))
    assert kstest(first, norm(7, 3).cdf).statistic < 0.012  # passed by chance less than once in 10¹²
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03


def test_the_sum_of_sites_knows_its_noise():
    release = PrivateHead(TASKS["tumor-type"], 200).release
    noisy = release.read(sum(Release.vector(np.zeros(release.values), 1.5) for _ in range(4)))
    assert noisy.deviations["gram"] == pytest.approx(3 * release.parts["gram"].unit)
    assert noisy.sums["gram"].std() == pytest.approx(noisy.deviations["gram"], rel=0.03)


def test_a_step_of_descent_has_the_accountants_noise():
    """With no patient, plain SGD's one step is the noise alone."""
    task, columns = TASKS["cognitive-decline"], tuple(map(str, range(1000)))
    recipe = task.recipe.with_changes(columns=columns, exact_head=False, steps=1, rate=1, decay="none")
    noise, weights = Noise.of(privacy(), recipe, 1, centers=False), Layout(task, recipe).untrained()
    trainer = PrivateTrainer(task, recipe, [], quiet)
    change = trainer.descend(weights, Stretch(0, 1), trainer.census, 100, noise) - weights
    clip = 0.75 * 0.9 * math.sqrt(1000)
    assert change[:2000].std() == pytest.approx(noise.step * clip / (SAMPLING * 100), rel=0.12)


@pytest.mark.parametrize(
    ("epsilon", "delta", "recipe", "rounds"),
    [(8, 1e-6, "default", 1), (3, 1e-6, "default", 12), (0.1, 1e-12, "published", 200), (50, 1e-5, "published", 1)],
)
@pytest.mark.filterwarnings("ignore:Optimal order")
def test_all_releases_together_spend_the_plans_epsilon(epsilon, delta, recipe, rounds):
    recipe = recipe_for("brain-age", recipe)
    noise, descents = (
        Noise.of(Privacy(epsilon=epsilon, delta=delta), recipe, rounds, centers=epsilon != 3),
        rounds - recipe.exact_head,
    )
    training, tally = RDPAccountant(), RDPAccountant()
    for deviation in (noise.count, noise.summary, *[noise.head] * recipe.exact_head):
        training.step(noise_multiplier=deviation, sample_rate=1)
    for _ in range(descents * noise.steps):
        training.step(noise_multiplier=noise.step, sample_rate=SAMPLING)
    tally.step(noise_multiplier=noise.tally, sample_rate=1)
    orders = [1.5, 1.75, 2, 2.5, 3, 3.5, 4, 4.5, *range(5, 13), 384, 512]
    for accountant in (training, tally):
        assert 0.97 * epsilon < accountant.get_epsilon(delta, orders) <= epsilon
    assert noise.spent(0) <= noise.spent(descents) <= epsilon


@pytest.mark.parametrize("name", ["tumor-type", "chest-xray"])
def test_a_coarse_tally_gives_the_exact_figures_and_wider_intervals_with_noise(name):
    task, random = TASKS[name], np.random.default_rng(0)
    truth = np.arange(140) % len(task.labels)
    examples = [Example(None, str(at), (task.labels[label],), Split.TEST) for at, label in enumerate(truth)]
    outputs = random.normal(-1, 1.2, (140, len(task.labels))) + 2 * np.eye(len(task.labels))[truth]
    exact, tally = evaluate(task, Tally.of(task, examples, outputs)), PrivateTally(task, Split.TEST)
    total = tally.release.total(tally.of_patient([one], row, None) for one, row in zip(examples, outputs, strict=True))
    clean, doubted = (tally.evaluation(np.append(total, variance)) for variance in (0, 4))
    assert clean.patients == doubted.patients == 140
    assert clean.accuracy.value == pytest.approx(exact.accuracy.value, abs=1e-5)
    assert clean.auroc.value == pytest.approx(exact.auroc.value, abs=0.02)
    assert doubted.auroc.low < clean.auroc.low
    assert doubted.accuracy.low < clean.accuracy.low
    assert np.ravel(doubted.labels[0].confusion) == pytest.approx(np.ravel(exact.labels[0].confusion), abs=1e-3)
