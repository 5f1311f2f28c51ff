"""Planning a run, following it, and its results, as the coordinator meets them."""

import time
from datetime import timedelta

import pytest
from django.utils import timezone

from federation.checkpoints import BASE_FILE
from federation.questions import Topic
from federation.reports import Outcome, RoundKind, RoundReport, Turn
from inference.models.cards import read_card, read_model, save_model
from inference.starters import starter_file
from inference.tasks import TASKS
from tests.webapp.roster import Roster
from tests.webapp.test_evaluation_part import evaluation_of
from webapp.jobs import LEASE
from webapp.runs.models import Run
from webapp.runs.progress import Progress

STARTER = starter_file("brain-tumor")


@pytest.fixture
def roster(coordinator):
    return Roster(coordinator, "ABCD")


@pytest.fixture
def finish(roster, tmp_path):
    """Ends a run of `brain-tumor` as its ServerApp would."""

    def finish(noise=1.0, **fields):
        run, (card, weights) = roster.start("ABC", task="brain-tumor", **fields), read_model(STARTER)
        tested = {name: evaluation_of(TASKS[run.task], noise * n) for n, name in enumerate(("evaluation", "siloed"), 1)}
        save_model(tmp_path / "model", card.model_copy(update={**tested, "trial": run.parsed_plan.trial}), weights)
        Progress(run).trained(tmp_path / "model")
        return roster.shown

    return finish


@pytest.mark.parametrize("recipe", ["default", "published"])
@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_each_task_is_planned_by_each_of_its_recipes(roster, task, recipe):
    run = roster.plan(task=task.name, recipe=recipe).json()
    assert run["plan"]["recipe"] == task.recipes[recipe].model_dump(mode="json")
    assert run["plan"]["rounds"] == task.recipes[recipe].rounds
    assert run["plan_hash"] in roster.client.get(f"/runs/{run['id']}/").text
    form = roster.client.get("/runs/new/", {"task": task.name, "recipe": recipe}).text
    assert f'name="overrides.batch" type="number" min="0" step="any" value="{task.recipes[recipe].batch}"' in form


def test_a_forms_fields_reach_the_plan(roster):
    fields = {"task": "brain-age", "recipe": "published", "rounds": "7", "strategy": "fedprox", "trial": "on"}
    overrides = {"overrides.rate": "0.02", "overrides.columns": "Sex, left hippocampus,\nICV"}
    roles = {"sites": roster.ids("ABD"), "evaluators": roster.ids("D"), "aggregation": "encrypted"}
    plan = roster.client.post("/api/v1/runs/", fields | overrides | roles).json()["plan"]
    assert [plan[name] for name in ("rounds", "trial", "siloed", "aggregation")] == [7, True, True, "encrypted"]
    assert (plan["recipe"]["rate"], plan["recipe"]["strategy"]) == (0.02, "fedprox")
    assert plan["recipe"]["columns"] == ["sex", "Left-Hippocampus", "eTIV"]
    assert {one["name"]: one["evaluates_only"] for one in plan["roster"]} == {"A": False, "B": False, "D": True}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"aggregation": "encrypted", "strategy": "scaffold"}, "FedAvg and FedProx only"),
        ({"overrides": {"epochs": 0}}, "epochs: Input should be greater"),
        ({"overrides": {"epochs": [1]}}, "epochs: Input should be"),
        ({"overrides": {"epocs": 1}}, "no setting “epocs”"),
        ({"overrides": {"name": "published"}}, "no setting “name”"),
        ({"overrides": {"backbone": "other"}}, "no such backbone"),
        ({"overrides": {"backbone": "", "columns": ["sex"]}}, "an imaging task one with a backbone"),
        ({"recipe": "published", "overrides": {"exact_head": True}}, "cannot be solved exactly"),
        ({"task": "brain-age", "overrides": {"columns": "Age, sex"}}, "cannot be given the age"),
        ({"task": "brain-age", "overrides": {"columns": "eTIV, ICV"}}, "named twice"),
        ({"sites": []}, "at least one site"),
    ],
)
def test_a_plan_that_cannot_run_is_refused_with_the_cause(roster, fields, cause):
    response = roster.plan(**fields)
    assert (response.status_code, cause in response.json()["detail"]) == (400, True), response.json()
    assert not Run.objects.exists()


def test_a_run_builds_on_the_newest_model_that_fits_and_is_no_trial(roster, finish):
    def base(**fields):
        return roster.plan(task="brain-tumor", **fields).json()["plan"]["base"]

    assert base() == read_card(STARTER).version
    made = finish()["model"]
    assert finish(noise=2, trial=True)["status"] == "finished"
    assert (base(start_over=True), base(recipe="published"), base()) == ("", "", made)
    assert read_card(Run.objects.first().folder / BASE_FILE).version == made
    assert [Run.objects.get(pk=run).model for run in roster.check_in("D").models] == [made]


def test_a_run_waits_for_the_sites_that_its_test_needs(roster):
    roster.plan(sites=roster.ids("AB"), evaluators=roster.ids("C"))
    roster.tell("A"), roster.tell("B")
    assert "The test needs 3 enrolled and has 2" in roster.post("start/").json()["detail"]


def test_results_are_shown_and_runs_stand_side_by_side(roster, finish):
    runs = [finish(), finish(noise=2, overrides={"epochs": 3})]
    aurocs = [f"{run['card']['evaluation']['auroc']['value']:.3f}" for run in runs]
    page = roster.client.get(f"/runs/{runs[0]['id']}/").text
    assert all(text in page for text in (aurocs[0], "Siloed", "ROC curve of Tumor", "Confusion matrix"))
    page = roster.client.get("/runs/compare/", {"runs": [run["id"] for run in runs]}).text
    assert all(text in page for text in (*aurocs, "<code>epochs</code>"))
    assert "<code>batch</code>" not in page
    assert "Tick from two" in roster.client.get("/runs/compare/", {"runs": [runs[0]["id"], "-" * 36]}).text
    assert roster.client.get(f"{roster.path}model/").content == Run.objects.first().model_file.read_bytes()


def turns(roster, start, **ends):
    """For each named site: how many seconds it took, and the outcome."""
    return [Turn(roster.sites[name].node, Topic.UPDATE, start, start + took, how) for name, (took, how) in ends.items()]


def test_a_slow_site_shows_as_a_straggler_with_its_deadline(roster):
    progress, start, quick = Progress(roster.start("ABCD")), time.time() - 60, (2, Outcome.ANSWERED)
    progress.round_started(1, RoundKind.FINE_TUNE)
    progress.turns_taken(turns(roster, start, A=quick, B=quick, C=(3600, Outcome.PENDING)))
    (timeline,) = roster.client.get(f"{roster.path}timeline/").json()["results"]
    assert [(lane["straggler"], bool(lane["deadline"]), len(lane["spans"])) for lane in timeline["lanes"]] == [
        *[(False, False, 1)] * 2,
        (True, True, 1),
        (False, False, 0),
    ]
    page = roster.client.get(roster.path.removeprefix("/api/v1")).text
    assert (page.count("Straggler"), page.count("due by")) == (1, 1)


def test_a_round_is_recorded_once_with_who_was_missed_and_its_timeline_spans_a_restart(roster):
    run, start, quick = roster.start("ABCD"), time.time() - 60, (2, Outcome.ANSWERED)
    a, b, c, d = (site.node for site in roster.sites.values())
    for taken in (
        turns(roster, start, D=(3600, Outcome.PENDING)),
        turns(roster, start + 70, A=quick, B=quick, C=quick),
    ):
        progress = Progress(run)
        progress.round_started(1, RoundKind.FINE_TUNE)
        progress.turns_taken(taken)
    for _ in range(2):
        progress.round_finished(RoundReport(1, RoundKind.FINE_TUNE, (a, b, c, d), (a, b, c), 1, None, "AUROC", (), 9))
    (one,) = roster.client.get(f"{roster.path}rounds/").json()["results"]
    assert [(site["name"], site["asked"]) for site in one["sites"] if site["missed"]] == [("D", True)]
    (timeline,) = roster.client.get(f"{roster.path}timeline/").json()["results"]
    assert [span["outcome"] for lane in timeline["lanes"] for span in lane["spans"]] == [*["answered"] * 3, "dropped"]


def test_a_run_that_no_worker_tends_looks_dead(roster):
    run = roster.start("ABC")
    assert not roster.shown["dead"]
    earlier = timezone.now() - timedelta(seconds=20)
    Run.objects.update(updated=earlier, lease_ends=earlier + LEASE)
    assert roster.shown["dead"]
    assert "No worker has tended this run" in roster.client.get(f"/runs/{run.pk}/").text
    run.advance()
    assert not roster.shown["dead"]
