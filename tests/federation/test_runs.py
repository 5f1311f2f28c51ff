"""Runs of the two Flower apps while sites and the coordinator come and go."""

from dataclasses import replace

import numpy as np
import pytest
from flwr.app import Message, RecordDict

from federation.coordinator import coordinate
from federation.grid import MailboxGrid
from federation.mailbox import Letter
from federation.questions import Topic
from federation.refusals import Refusal
from federation.simulation import LocalMailbox, Simulation
from federation.wire import decode, encode
from inference.examples import Split
from inference.models.cards import read_card
from tests.federation.faults import HASTY, STEPS, FaultyMailbox, Stopped, Watcher
from tests.inference.training.people import people, recipe_for

TASK = "cognitive-decline"
BRIEF = recipe_for(TASK)
EVERYONE = (2, 3, 4, 5)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Ten patients a site, one of them for validation."""
    folder = tmp_path_factory.mktemp("prepared")
    datasets = [people(folder, range(start, start + 15)) for start in range(0, 60, 15)]
    return [[e for e in dataset if e.split is Split.TRAIN] + dataset[:1] for dataset in datasets]


class Run:
    def __init__(self, datasets, folder, rounds=1, recipe=BRIEF):
        self.simulation = Simulation(TASK, datasets, rounds, folder, recipe)
        self.plan = self.simulation.plan
        self.mailbox = FaultyMailbox({node: self.simulation.participant(node).answer for node in self.plan.keys})
        self.watcher = Watcher()

    def finish(self, patience=HASTY):
        return coordinate(self.plan, self.mailbox, self.watcher, self.simulation.folder / "coordinator", patience)

    def at(self, topic, stage, action):
        self.mailbox.hook = lambda node, request, step: (
            (request.metadata.message_type, step.step) == (topic, stage) and action(node)
        )

    @property
    def answered(self):
        return [report.answered for report in self.watcher.reports]


def stop(node):
    raise Stopped


@pytest.mark.parametrize("stage", STEPS)
@pytest.mark.parametrize("topic", [Topic.SUMMARY, Topic.COUNT, Topic.HEAD, Topic.VALIDATE, Topic.TEST])
def test_the_first_round_survives_a_dropout_at_any_step(small, tmp_path, topic, stage):
    run = Run(small, tmp_path)
    run.at(topic, stage, lambda node: node == 3)
    card = read_card(run.finish())
    answered = stage in ("confirm", "reveal")
    contributed = topic in (Topic.VALIDATE, Topic.TEST) or (topic is Topic.HEAD and answered)
    assert run.answered == [EVERYONE if contributed else (2, 4, 5)]
    assert (card.sites, card.patients) == (4 if contributed else 3, 36 if contributed else 27)


def test_a_site_that_missed_a_round_rejoins(small, tmp_path):
    run = Run(small, tmp_path, rounds=3)
    run.at(Topic.UPDATE, "contribute", lambda node: node == 3 and run.watcher.started[-1] == 2)
    run.watcher.round_finished = lambda report: (run.watcher.reports.append(report), run.mailbox.bring_back())
    run.finish()
    assert run.answered == [EVERYONE, (2, 4, 5), EVERYONE]
    assert run.watcher.reports[1].asked == EVERYONE


def test_without_a_quorum_the_run_waits_and_says_for_whom(small, tmp_path):
    run = Run(small, tmp_path)
    del run.mailbox.sites[2], run.mailbox.sites[5]
    run.watcher.most_waits = 1
    with pytest.raises(Stopped):
        run.finish()
    assert run.watcher.reasons == ["The plan needs 3 of its 4 sites. Waiting for Site 1, Site 4."]
    assert not run.answered

    run.watcher.waiting = lambda reason: run.mailbox.bring_back()
    run.finish()
    assert run.answered == [EVERYONE]


def test_the_head_waits_a_moment_for_the_last_site(small, tmp_path):
    run = Run(small, tmp_path)
    del run.mailbox.sites[5]
    run.watcher.waiting = lambda reason: run.mailbox.bring_back()
    run.finish(replace(HASTY, latecomers=60))
    assert run.answered == [EVERYONE]


@pytest.mark.parametrize(("polls", "deadline", "answered"), [(5, 60, EVERYONE), (10**9, 0.1, (2, 3, 4))])
def test_a_slow_site_is_waited_for_until_the_deadline(small, tmp_path, polls, deadline, answered):
    run, calls = Run(small, tmp_path), []
    collect = run.mailbox.collect

    def slow(ids):
        calls.append(ids)
        site = run.mailbox.sites.pop(5) if len(calls) % polls else run.mailbox.sites[5]
        replies = collect(ids)
        run.mailbox.sites[5] = site
        return replies

    run.mailbox.collect = slow
    run.finish(replace(HASTY, reply=deadline))
    assert run.answered == [answered]


@pytest.mark.parametrize("strategy", ["fedadam", "scaffold"])
def test_a_run_that_is_stopped_again_and_again_gives_the_same_model(small, tmp_path, strategy):
    recipe = BRIEF.with_changes(strategy=strategy)
    expected = read_card(Run(small[:3], tmp_path / "calm", 3, recipe).finish()).version
    run = Run(small[:3], tmp_path / "stopped", 3, recipe)
    # The sites, too, are killed and remade between any two messages.
    run.mailbox.sites = {n: lambda data, n=n: run.simulation.participant(n).answer(data) for n in run.plan.keys}
    stops = [(Topic.HEAD, "reveal"), (Topic.VALIDATE, "deal"), (Topic.UPDATE, "confirm"), (Topic.VALIDATE, "reveal")]
    for topic, stage in stops:
        run.at(topic, stage, stop)
        with pytest.raises(Stopped):
            run.finish()

    run.at(Topic.UPDATE, "advertise", lambda node: run.watcher.started[-1] == 2 and stop(node))  # round 2 is trained
    assert read_card(run.finish()).version == read_card(run.finish()).version == expected
    assert run.watcher.started == [1, 1, 1, 2, 2, 2, 3]
    assert [report.number for report in run.watcher.reports] == [1, 2, 3]


def test_a_report_that_could_not_be_stored_is_given_again(small, tmp_path):
    run = Run(small, tmp_path)
    run.watcher.round_finished = stop
    with pytest.raises(Stopped):
        run.finish()
    run.watcher = Watcher()
    run.finish()
    assert (run.watcher.started, run.answered) == ([], [EVERYONE])


@pytest.mark.parametrize("first", [EVERYONE, (2, 3, 4)])
def test_a_head_lost_after_unmasking_is_asked_of_the_same_sites_again(small, tmp_path, first):
    run = Run(small, tmp_path)
    run.mailbox.sites = {node: run.mailbox.sites[node] for node in first}
    run.at(Topic.HEAD, "reveal", lambda node: node in first[-2:])
    run.watcher.most_waits = 1
    with pytest.raises(Stopped):
        run.finish()

    run.mailbox, run.watcher = FaultyMailbox(run.mailbox.everyone), Watcher()
    run.finish()
    assert (run.answered, run.watcher.refusals) == ([first], [])


def test_a_folder_serves_one_plan(small, tmp_path):
    Run(small[:1], tmp_path).finish()
    with pytest.raises(ValueError, match="another plan"):
        Run(small[:1], tmp_path).finish()


def test_a_site_with_nine_patients_refuses_and_the_others_go_on(small, tmp_path):
    run = Run([*small[:3], small[3][1:]], tmp_path)
    run.finish()
    assert (run.answered, run.watcher.refusals) == ([(2, 3, 4)], [(5, Refusal.TOO_FEW_PATIENTS)])


def test_a_needed_site_that_keeps_refusing_is_asked_ever_more_seldom(small, tmp_path, monkeypatch):
    run, clock, asked = Run([small[0][1:]], tmp_path), [0.0], []
    monkeypatch.setattr("federation.roll_call.time.monotonic", lambda: clock[0])
    monkeypatch.setattr("federation.roll_call.time.sleep", lambda seconds: clock.__setitem__(0, clock[0] + seconds))
    run.mailbox.hook = lambda node, request, step: asked.append(clock[0])
    run.watcher.most_waits = 150
    with pytest.raises(Stopped):
        run.finish(patience=None)
    assert np.diff(asked) == pytest.approx([0.5, 1, 2, 4, 8, 16, 32, 60, 60, 60], abs=0.1)
    assert (run.answered, run.watcher.refusals) == ([], [(2, Refusal.TOO_FEW_PATIENTS)])


def test_sites_with_nothing_to_train_on_give_no_model(small, tmp_path):
    run = Run([[replace(example, split=Split.VALIDATION) for example in small[0]]], tmp_path)
    with pytest.raises(Stopped):
        run.finish()
    assert "too few training studies" in run.watcher.reasons[-1]


def test_a_local_failure_stays_at_the_site(small, tmp_path, caplog):
    broken = [replace(e, prepared=tmp_path / "MARKER.safetensors", patient=f"MARKER{e.patient}") for e in small[3]]
    run, replies = Run([*small[:3], broken], tmp_path), []
    answer = run.mailbox.sites[5]
    run.mailbox.sites[5] = lambda request: replies.append(answer(request)) or replies[-1]

    run.finish()

    assert (run.answered, run.watcher.refusals) == ([(2, 3, 4)], [(5, Refusal.LOCAL_FAILURE)])
    assert b"MARKER" not in b"".join(reply.envelope for reply in replies)
    assert "MARKER" in caplog.text


def test_a_site_refuses_a_plan_for_other_preprocessing(small, tmp_path):
    simulation = Simulation(TASK, small[:1], 1, tmp_path, BRIEF)
    simulation.plan = simulation.plan.model_copy(update={"preprocessing": -1})
    with pytest.raises(RuntimeError, match="prepares studies differently"):
        simulation.run()


def test_a_site_refuses_what_is_not_a_step_of_a_sum(small, tmp_path):
    answer = Simulation(TASK, small[:1], 1, tmp_path, BRIEF).participant(2).answer
    grid = MailboxGrid(LocalMailbox({2: answer}))
    for kind, refusal in [("train", Refusal.OUTSIDE_PLAN), (Topic.HEAD, Refusal.MALFORMED)]:
        (reply,) = grid.send_and_receive([grid.create_message(RecordDict(), kind, 2, group_id="")])
        assert reply.error.reason == refusal
    for garbage in (b"", b"\xff\xff", encode(Message(RecordDict(), 2, Topic.HEAD)).envelope[:-3]):
        assert decode(answer(Letter(garbage))).error.reason == Refusal.MALFORMED
