"""The coordinator as a site meets it: joining, checking in, and runs."""

import time
from dataclasses import replace
from datetime import timedelta
from uuid import UUID

import httpx
import pytest
from django.conf import settings
from django.utils import timezone

from federation.checkins import Bulletin, CheckIn, Joining, Standing
from federation.invitations import Invitation
from federation.keys import SigningKey, is_signed_by
from federation.signing import PREFIX, REQUEST_HEADER, RESPONSE_HEADER, Seal, response_statement
from tests.webapp.wire import Wire
from webapp.mailbox.messages import RunMailbox
from webapp.runs.models import Run
from webapp.sites.models import Site


class Hospital:
    def __init__(self, key):
        self.key = SigningKey.create(key)

    def header(self, path, body, **changes):
        seal = replace(Seal.new(self.key, body), **changes)
        return seal.header(self.key, settings.HOME.signing_key().public, path)

    def post(self, path, body=b"", header=None):
        header = header or self.header(path, body)
        with httpx.Client(transport=Wire()) as client:
            response = client.post(f"http://127.0.0.1/{PREFIX}{path}", content=body, headers={REQUEST_HEADER: header})
        statement = response_statement(header, response.status_code, response.content)
        assert is_signed_by(
            settings.HOME.signing_key().public, bytes.fromhex(response.headers[RESPONSE_HEADER]), statement
        )
        return response

    def join(self, invited):
        return self.post(
            "join", Joining(secret=Invitation.parse(invited["invitation"]).secret).model_dump_json().encode()
        )

    def check_in(self, run=None, decision="enrolled", models=()):
        standings = [Standing(run=run["id"], plan_hash=run["plan_hash"], decision=decision, stage="")] if run else []
        response = self.post("check-in", CheckIn(standings=standings, models=models).model_dump_json().encode())
        return Bulletin.model_validate_json(response.content)


@pytest.fixture
def invite(coordinator):
    return lambda name: coordinator.post("/api/v1/sites/", {"name": name}).json()


@pytest.fixture
def hospitals(invite, tmp_path):
    joined = [Hospital(tmp_path / name) for name in "ABCD"]
    for name, hospital in zip("ABCD", joined, strict=True):
        assert hospital.join(invite(name)).status_code == 200
    return joined


@pytest.fixture
def run(coordinator, hospitals):
    return coordinator.post("/api/v1/runs/", {"task": "phantom"}, format="json").json()


def shown(coordinator, run):
    return coordinator.get(f"/api/v1/runs/{run['id']}/").json()


def test_an_invitation_admits_one_key(invite, tmp_path):
    invited, first, second = invite("A"), Hospital(tmp_path / "1"), Hospital(tmp_path / "2")
    assert first.join(invited).status_code == 200
    assert first.join(invited).status_code == 200  # its answer may have been lost
    assert "has been used" in second.join(invited).json()["detail"]
    assert Site.objects.get().key == first.key.public


def test_an_invitation_expires(invite, tmp_path):
    invited = invite("A")
    Site.objects.update(invitation_expires=timezone.now())
    assert "expired" in Hospital(tmp_path / "1").join(invited).json()["detail"]


def test_only_a_fresh_whole_request_of_a_member_is_heard(coordinator, hospitals, tmp_path):
    site, body = hospitals[0], CheckIn(standings=(), models=()).model_dump_json().encode()

    def refusal(sender=site, header=None):
        response = sender.post("check-in", body, header)
        assert response.status_code == 403
        return response.json()["detail"]

    header = site.header("check-in", body)
    assert site.post("check-in", body, header).status_code == 200
    assert "sent before" in refusal(header=header)
    assert "not signed" in refusal(header="nothing")
    assert "signature is wrong" in refusal(header=site.header("join", body))
    assert "signature is wrong" in refusal(header=site.header("check-in", body, key=hospitals[1].key.public))
    assert "not the one that was signed" in refusal(header=site.header("check-in", b"other"))
    assert "clock" in refusal(header=site.header("check-in", body, time=int(time.time()) - 600))
    assert "does not know" in refusal(Hospital(tmp_path / "stranger"))
    coordinator.post(f"/api/v1/sites/{Site.objects.get(name='A').pk}/revoke/")
    assert "revoked" in refusal()


def test_a_run_starts_once_enough_sites_have_approved_its_plan(coordinator, hospitals, run):
    start = f"/api/v1/runs/{run['id']}/start/"
    assert [news.plan for news in hospitals[0].check_in().runs] == [run["plan"]]
    hospitals[0].check_in(run)
    hospitals[1].check_in(run)
    hospitals[2].check_in({**run, "plan_hash": "0" * 64})
    hospitals[3].check_in(run, "declined")
    assert [site["state"] for site in shown(coordinator, run)["sites"]] == [
        "enrolled",
        "enrolled",
        "invited",
        "declined",
    ]
    assert "needs 3 enrolled and has 2" in coordinator.post(start).json()["detail"]
    hospitals[2].check_in(run)
    assert coordinator.post(start).json()["status"] == "running"
    assert coordinator.post(start).status_code == 409
    assert coordinator.post(f"/api/v1/runs/{run['id']}/stop/").json()["status"] == "stopped"
    assert hospitals[0].check_in(run).runs[0].status == "stopped"


def test_paused_silent_and_revoked_sites_are_not_asked(coordinator, hospitals, run):
    for hospital in hospitals:
        hospital.check_in(run)
    mailbox = RunMailbox(Run.objects.get())
    assert len(mailbox.nodes()) == 4
    hospitals[1].check_in(run, "paused")
    Site.objects.filter(name="C").update(last_seen=timezone.now() - timedelta(minutes=1))
    coordinator.post(f"/api/v1/sites/{Site.objects.get(name='D').pk}/revoke/")
    assert mailbox.nodes() == [Site.objects.get(name="A").node]
    assert [site["state"] for site in shown(coordinator, run)["sites"]] == ["enrolled", "paused", "offline", "revoked"]


def test_a_run_is_finished_only_when_the_sites_have_its_model(coordinator, hospitals, run):
    Run.objects.update(status="delivering", trained=timezone.now())
    for hospital in hospitals:
        assert shown(coordinator, run)["status"] == "delivering"
        assert hospital.check_in().models == (UUID(run["id"]),)
        assert hospital.check_in(models=[run["id"]]).models == ()
    assert shown(coordinator, run)["status"] == "finished"


def test_a_run_needs_joined_sites(coordinator, invite):
    site = invite("A")["id"]
    assert "at least one site" in coordinator.post("/api/v1/runs/", {"task": "phantom"}).json()["detail"]
    assert "has joined" in str(coordinator.post("/api/v1/runs/", {"task": "phantom", "sites": [site]}).json())
