"""Planning a private run, and a site's budget across runs."""

import uuid

import numpy as np
import pytest

from federation.plans import Member, Plan
from federation.private.releases import Releases
from federation.refusals import RefusalError
from federation.reports import RoundKind, RoundReport, SiteFigures
from inference.examples import Example, Split, save_manifest
from inference.models.cards import read_card
from inference.privacy.terms import Privacy
from inference.starters import starter_file
from tests.webapp.roster import Roster
from tests.webapp.test_enrollments import dataset, hear
from webapp.datasets.actions import delete
from webapp.enrollments.models import Enrollment
from webapp.runs.progress import Progress


def dataset_of(numbers):
    made = dataset()
    save_manifest(made.manifest, [Example(made.folder / "x", f"p{one}", ("lesion",), Split.TRAIN) for one in numbers])
    return made


@pytest.fixture
def join(admin, settings):
    """Enrolls a dataset in a new run, which then ends."""

    def join(data, epsilon):
        me, run = Member(node=2, name="Here", key=settings.HOME.signing_key().public), uuid.uuid4()
        privacy = epsilon and Privacy(epsilon=epsilon)
        plan = Plan(run=str(run), task="phantom", rounds=1, roster=(me,), siloed=False, privacy=privacy)
        hear(plan, "planned", run)
        response = admin.post(f"/api/v1/enrollments/{run}/enroll/", {"plan_hash": plan.hash, "dataset": data.pk})
        response.page = admin.get(f"/enrollments/{run}/").text
        hear(plan, "stopped", run)
        return response

    return join


def budget_of(data):
    return f"/api/v1/datasets/{data.pk}/privacy/"


def test_runs_spend_a_budget_that_only_the_admin_can_raise(admin, join):
    data = dataset_of(range(10))
    assert "differentially private for each patient, with ε = 8, δ = 1e-06" in join(data, 8).page
    refused = join(data, 3)
    assert refused.status_code == 400
    assert "have spent 8 of its privacy budget of 10" in refused.json()["detail"]
    assert "have spent 8 of its privacy budget of 10" in refused.page
    assert join(data, 2).status_code == 200
    assert admin.put(budget_of(data), {"budget": 13}).json()["spent"] == {"epsilon": 10, "delta": 2e-6, "exact_runs": 0}
    assert join(data, 3).status_code == 200
    assert "ε = 13 of 13" in admin.get(f"/datasets/{data.pk}/").text


def test_spending_follows_the_patients_and_not_the_dataset(join):
    first = dataset_of(range(10))
    join(first, 8)
    delete(first)
    assert join(dataset_of(range(9, 30)), 8).status_code == 400
    assert join(dataset_of(range(10, 30)), 8).status_code == 200
    assert join(dataset_of(range(30)), 2).status_code == 200  # nobody was in both runs


def test_a_client_that_outlives_its_run_gets_no_fresh_noise(join):
    run = Enrollment.objects.get(pk=join(dataset_of(range(10)), 8).json()["id"])
    with pytest.raises(RefusalError):
        Releases(run.folder).once("head", "", lambda: np.ones(1))


def test_a_run_without_privacy_is_noted_and_can_be_ruled_out(admin, join):
    data = dataset_of(range(10))
    assert join(data, None).status_code == 200
    assert admin.get(budget_of(data)).json()["spent"] == {"epsilon": 0, "delta": 0, "exact_runs": 1}
    admin.put(budget_of(data), {"budget": 10, "private_only": True})
    assert "kept for differentially private runs" in join(data, None).json()["detail"]


def test_a_budget_is_a_number_that_an_admin_gives(admin, clinician):
    path = budget_of(dataset_of(range(10)))
    assert {admin.put(path, {"budget": bad}).status_code for bad in ("nan", "inf", -1, "")} == {400}
    assert clinician.put(path, {"budget": 99}).status_code == 403


def test_a_private_plan_has_one_round_on_the_starter_and_shows_what_it_spent(coordinator):
    roster = Roster(coordinator, "ABC")
    run = roster.start("ABC", task="brain-tumor", epsilon=3)
    plan = run.parsed_plan
    assert (plan.privacy, plan.rounds, plan.siloed) == (Privacy(epsilon=3), 1, False)
    assert plan.base == read_card(starter_file("brain-tumor")).version
    assert roster.shown["privacy_spent"] == 0
    node = plan.roster[0].node
    figures = (SiteFigures(node, 40, None, None, 2.5),)
    Progress(run).round_finished(RoundReport(1, RoundKind.HEAD, (node,), (node,), None, None, "AUROC", figures, 1))
    assert roster.shown["privacy_spent"] == 2.5
    assert "ε = 2.50 of 3" in coordinator.get(f"/runs/{run.pk}/").text


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"epsilon": "", "delta": ""}, 201),
        ({"epsilon": "8", "delta": ""}, 201),
        ({"epsilon": "", "delta": "1e-7"}, 400),
        ({"epsilon": "nan"}, 400),
        ({"epsilon": "0"}, 400),
        ({"epsilon": "8", "delta": "0.1"}, 400),
        ({"epsilon": "8", "strategy": "scaffold"}, 400),
    ],
)
def test_the_forms_fields_give_a_plan_or_a_refusal(coordinator, fields, status):
    Roster(coordinator, "A")
    assert coordinator.post("/api/v1/runs/", {"task": "phantom", **fields}).status_code == status


def test_a_column_of_unknown_size_needs_one(coordinator):
    roster, fields = (
        Roster(coordinator, "A"),
        {"task": "brain-age", "epsilon": 8, "overrides": {"columns": ["Grip kg"]}},
    )
    assert "grip_kg" in roster.plan(**fields).json()["detail"]
    assert roster.plan(**fields, usual={"Grip kg": [35, 10]}).status_code == 201
