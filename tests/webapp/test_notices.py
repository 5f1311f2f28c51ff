import contextlib
import uuid
from datetime import timedelta
from smtplib import SMTPRecipientsRefused
from unittest import mock

import pytest
from django.utils import timezone

from federation.plans import Member, Plan
from tests.webapp.received import receive
from webapp.accounts.models import User
from webapp.enrollments.models import Enrollment
from webapp.global_models.models import GlobalModel
from webapp.notices import mail
from webapp.notices.mail import mail_notices
from webapp.runs.models import Run

RUN = uuid.UUID(int=7)
PLAN = Plan(run=str(RUN), task="phantom", rounds=2, roster=(Member(node=2, name="Here", key="0" * 64),))
FIELDS = {"id": RUN, "task": "phantom", "plan": PLAN.model_dump(mode="json"), "plan_hash": PLAN.hash}


def kinds(client):
    return [notice["kind"] for notice in client.get("/api/v1/notices/").json()["results"]]


def test_a_waiting_plan_is_a_banner_for_admins_until_they_decide(admin, clinician):
    Enrollment.objects.create(**FIELDS, run_status="planned")
    assert ["waiting for your approval" in one.get("/studies/").text for one in (admin, clinician)] == [True, False]
    assert (kinds(admin), kinds(clinician)) == (["plan"], [])
    admin.post(f"/api/v1/enrollments/{RUN}/decline/")
    assert kinds(admin) == []


@pytest.mark.parametrize("ending", ["dismiss", "accept", "pin", "a newer model"])
def test_a_held_back_model_is_a_banner_until_it_is_dealt_with(admin, ending):
    version, _ = receive(1)
    GlobalModel.objects.update(status="held_back", reason="It is worse.")
    assert "It is worse." in admin.get("/users/").text
    if ending == "a newer model":
        GlobalModel.objects.filter(pk=receive(2)[0]).update(status="accepted")
    else:
        admin.post(f"/api/v1/models/{version}/{ending}/")
    assert kinds(admin) == []


def test_a_stalled_run_is_a_banner_at_once_and_an_email_if_it_lasts(coordinator, mailoutbox):
    User.objects.update(email="c@example.org")
    Run.objects.create(**FIELDS, status="running")
    Run.objects.update(updated=timezone.now() + timedelta(hours=1))  # however slow this machine is, it is not dead
    assert kinds(coordinator) == []
    Run.objects.update(reason="Only 1 of 3 sites answers.")
    mail_notices()
    assert (kinds(coordinator), mailoutbox) == (["run"], [])
    Run.objects.update(updated=timezone.now() - timedelta(hours=1))
    mail_notices()
    assert f"/runs/{RUN}/" in mailoutbox[0].body


def test_a_notice_is_mailed_once_to_each_who_can_act(caller, mailoutbox):
    for role, name in (("admin", "a"), ("admin", "gone"), ("admin", "silent"), ("clinician", "c")):
        caller(role, name)
        User.objects.filter(username=name).exclude(username="silent").update(email=f"{name}@example.org")
    User.objects.filter(username="gone").update(is_active=False)
    Enrollment.objects.create(**FIELDS, run_status="planned")
    mail_notices()
    mail_notices()
    assert [message.to for message in mailoutbox] == [["a@example.org"]]


@pytest.mark.parametrize("error", [ConnectionRefusedError(), SMTPRecipientsRefused({})])
def test_an_email_that_fails_is_sent_later(admin, mailoutbox, monkeypatch, error):
    User.objects.update(email="a@example.org")
    Enrollment.objects.create(**FIELDS, run_status="planned")
    with monkeypatch.context() as patch, contextlib.suppress(ConnectionRefusedError):
        patch.setattr(mail, "send_mail", mock.Mock(side_effect=error))
        mail_notices()
    mail_notices()
    assert len(mailoutbox) == 1
