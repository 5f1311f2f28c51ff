"""Schemathesis sends each endpoint of both roles valid and invalid requests, against rows that exist."""

import os
import socket

import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, transaction
from drf_spectacular.generators import SchemaGenerator
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.generation import GenerationMode

from tests.webapp.received import receive, with_patients
from tests.webapp.studies import with_pictures
from tests.webapp.test_notices import FIELDS, RUN
from webapp.accounts.actions import issue_token
from webapp.accounts.models import User
from webapp.enrollments.models import Enrollment
from webapp.runs.models import Run
from webapp.sites.models import Site

EXAMPLES = int(os.environ.get("WARDROUND_TEST_EXAMPLES", 8))  # for each endpoint


@pytest.fixture(autouse=True)
def _sealed(monkeypatch):
    """A made-up invitation must reach no host, and a request must not end the test's transaction."""

    def refuse(*_, **__):
        raise socket.gaierror("This test has no network.")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def site_rows(client):
    study, _ = with_pictures(client)
    Enrollment.objects.create(**FIELDS, run_status="planned")
    ids = {"studies": study.pk, "datasets": with_patients(10).pk, "enrollments": RUN}
    return ids, {"analysis": study.latest_id, "layer": "heat", "index": 1, "version": receive(1)[0]}


def coordinator_rows(client):
    Run.objects.create(**FIELDS)
    return {"runs": RUN, "sites": Site.objects.create(name="Here", status="joined", key="0" * 64).pk}, {}


def probe(operation, real, headers):
    """The statuses that it answers with. Three requests in four name the real rows."""
    statuses = set()

    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]), st.integers(0, 3))
    def call(case, luck):
        if luck < 3:
            case.path_parameters = {name: str(real.get(name) or one) for name, one in case.path_parameters.items()}
        with transaction.atomic():
            statuses.add(case.call_and_validate(headers=headers, checks=[not_a_server_error]).status_code)
            transaction.set_rollback(True)

    call()
    return statuses


@pytest.mark.parametrize(("role", "rows"), [("admin", site_rows), ("coordinator", coordinator_rows)])
def test_no_request_meets_a_server_error(request, role, rows):
    client = request.getfixturevalue(role)
    ids, others = rows(client)
    ids["users"] = User.objects.create_user("other", role=role).pk
    headers = {"Authorization": f"Token {issue_token(client.user, 'schemathesis')[1]}", "Host": "127.0.0.1"}
    schema = schemathesis.openapi.from_dict(SchemaGenerator().get_schema(public=True))
    schema.app = WSGIHandler()
    operations = [found.ok() for found in schema.get_all_operations()]
    statuses = set()
    for operation in operations:
        statuses |= probe(operation, {"id": ids.get(operation.path.split("/")[3]), **others}, headers)
    assert len(operations) > 15
    assert {200, 400, 404} <= statuses
