"""Runs under differential privacy. Their noise has no seed, so each bound here is many deviations wide."""

import uuid

import numpy as np
import pytest

from federation.amendments import with_members
from federation.buffers import digest
from federation.plans import Member, Plan
from federation.private.answers import PrivateAnswers
from federation.questions import Question, Topic
from federation.refusals import Refusal, RefusalError
from federation.simulation import Simulation
from inference.evaluation.calibration import Calibration
from inference.evaluation.tally import Tally
from inference.examples import Split
from inference.models.cards import read_card
from inference.models.layout import Layout
from inference.models.model import Model
from inference.privacy.terms import Privacy
from inference.tasks import TASKS
from tests.inference.privacy.terms import privacy
from tests.inference.training.people import people, recipe_for

TASK = "cognitive-decline"
SITE = Member(node=2, name="A", key="a" * 64)


def plan(**changes):
    usual = {"rounds": 3, "recipe": recipe_for(TASK), "siloed": False, "privacy": privacy()}
    return Plan(run=str(uuid.UUID(int=1)), task=TASK, roster=(SITE,), **usual | changes)


def question(plan, topic, number, weights):
    calibration = Calibration.identity(TASKS[TASK]) if topic is Topic.TEST else None
    return Question(plan=plan.hash, topic=topic, round=number, weights=digest(weights), calibration=calibration)


def exact_metric(file, examples):
    model, tested = Model.load(file), [one for one in examples if one.split is Split.TEST]
    return Tally.of(TASKS[model.card.task], tested, model.score_examples(tested)).metric


@pytest.mark.parametrize(("task", "rounds"), [(TASK, 2), ("brain-age", 1)])
def test_a_private_run_learns_and_says_what_it_spent(tmp_path, task, rounds):
    everyone = people(tmp_path, range(300), task)
    sites = [everyone[:150], everyone[150:]]
    file, reports = Simulation(task, sites, rounds, tmp_path, recipe_for(task), privacy=privacy(50)).run()
    card, metric = read_card(file), exact_metric(file, everyone)
    assert metric < 12 if TASKS[task].estimates_age else metric > 0.85  # by chance, 17.5 years or 0.5
    assert (card.privacy.epsilon, card.kept_round, card.siloed) == (50, rounds, None)
    assert abs(card.patients - 180) < 25
    assert abs(card.evaluation.patients - 60) < 10
    assert not card.evaluation.by_sex
    spent = [site.epsilon for report in reports for site in report.sites]
    assert spent == sorted(spent)
    assert 49 < spent[-1] <= 50
    assert all(site.loss is site.metric is None for report in reports for site in report.sites)


def test_noise_that_drowns_everything_still_gives_a_model_that_scores(tmp_path):
    everyone = people(tmp_path, range(30))
    sites = [everyone[:10], everyone[10:20], everyone[20:]]
    file, _ = Simulation(TASK, sites, 2, tmp_path, recipe_for(TASK), evaluators=1, privacy=privacy(0.1)).run()
    assert np.isfinite(Model.load(file).score_examples(everyone)).all()

    again = Simulation(TASK, sites[:1], 1, tmp_path / "again", recipe_for(TASK), base=file, privacy=privacy(0.1))
    before, after = Model.load(file), Model.load(again.run()[0])
    assert after.tensors["features.center"].equal(before.tensors["features.center"])
    assert not after.tensors["head.weight"].equal(before.tensors["head.weight"])


@pytest.mark.parametrize(
    ("topic", "number"), [(Topic.SUMMARY, 1), (Topic.HEAD, 1), (Topic.UPDATE, 2), (Topic.VALIDATE, 3), (Topic.TEST, 3)]
)
def test_a_question_gets_one_draw_of_noise_across_restarts_and_rosters(tmp_path, topic, number):
    examples, first = people(tmp_path, range(10)), plan()
    longer = with_members(first, [Member(node=3, name="B", key="b" * 64)])
    weights = Layout(TASKS[TASK], first.recipe).untrained()

    def ask(plan, folder="site", weights=weights):
        answers = PrivateAnswers(plan, plan.privacy, examples, lambda *_: None, tmp_path / folder)
        own = getattr(answers, topic.action)(question(plan, topic, number, weights), weights)
        return [*own.statistics, *own.update, own.weight, answers.rows]

    assert ask(first) == ask(longer) != ask(first, "another run")
    if topic is not Topic.SUMMARY:
        with pytest.raises(RefusalError, match=Refusal.PRIVACY_SPENT):
            ask(first, weights=weights + 1e-3)


def test_an_old_round_is_not_answered_anew(tmp_path):
    own = plan()
    weights = Layout(TASKS[TASK], own.recipe).untrained()
    answers = PrivateAnswers(own, own.privacy, people(tmp_path, range(10)), lambda *_: None, tmp_path)
    for number in (2, 3):
        answers.update(question(own, Topic.UPDATE, number, weights), weights)
    with pytest.raises(RefusalError, match=Refusal.PRIVACY_SPENT):
        answers.update(question(own, Topic.UPDATE, 2, weights), weights)


def test_a_private_plan_has_no_question_that_the_accountant_does_not_count():
    own = plan(base="ab")
    asked = [question(own, topic, number, b"") for topic in Topic for number in range(6)]
    allowed = [(one.topic.action, one.round) for one in asked if one.is_part_of(own)]
    assert allowed == [("summary", 1), ("head", 1), ("update", 2), ("update", 3), ("validate", 3), ("test", 3)]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"siloed": True}, "no siloed models"),
        ({"recipe": recipe_for(TASK, strategy="scaffold")}, "FedAdam only"),
        ({"privacy": Privacy(epsilon=8)}, "the column “measure-0”"),
    ],
)
def test_what_privacy_cannot_cover_is_refused(changes, words):
    with pytest.raises(ValueError, match=words):
        plan(**changes)
