"""Every route, as each role and as nobody."""

import re
import uuid

import pytest
from django.urls import get_resolver
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.validation import validate_schema

from webapp.errors import no_such_endpoint

# A route that is named nowhere here must be for a site's admins, or for the coordinator's users, alone.
OPEN = "|api/|sign-in/|sign-out/|inactive/|setup/|api/v1/setup/"
EVERYONE = "account/|password/|api/v1/(tokens/.*|schema/|docs/|notices/)"
CLINICIANS = r"(studies|models)/.*|api/v1/(studies/.*|tasks/|models/([0-9a-f]{12}/)?)"
SAMPLES = (str(uuid.UUID(int=1)), "999", "0" * 12, "0" * 64, "image", "sample")


def paths(patterns, prefix=""):
    """An address for every route, with the first sample that fits in place of each parameter."""
    for entry in patterns:
        route = prefix + re.sub(r"\(\?P<\w+>([^)]*)\)", sample, entry.pattern.regex.pattern).replace("\\Z", "")
        route = re.sub(r"[\\^$]", "", route)
        yield from paths(entry.url_patterns, route) if hasattr(entry, "url_patterns") else [route]


def sample(parameter):
    return next(one for one in SAMPLES if re.fullmatch(parameter[1], one))


def may(role, path):
    return bool(re.fullmatch(f"{EVERYONE}|{CLINICIANS}", path)) if role == "clinician" else role is not None


@pytest.mark.parametrize(
    ("installation", "role"),
    [("site", None), ("site", "clinician"), ("site", "admin"), ("coordinator", None), ("coordinator", "coordinator")],
)
def test_every_route_admits_its_roles_and_no_others(request, caller, installation, role):
    if installation == "coordinator":
        request.getfixturevalue("as_coordinator")
    client = caller(role)
    routes = [path for path in paths(get_resolver().url_patterns) if not re.fullmatch(OPEN, path)]
    assert len(routes) > 15
    for path in routes:
        assert get_resolver().resolve(f"/{path}").func is not no_such_endpoint
        statuses = set()
        for method in ("get", "post", "put", "patch", "delete"):
            response = getattr(client, method)(f"/{path}")
            to_sign_in = response.status_code == 302 and response.url.startswith("/sign-in/")
            statuses.add(401 if to_sign_in else response.status_code)
        refusals = statuses & {401, 403}
        assert max(statuses) < 500, path
        assert not refusals if may(role, path) else refusals == statuses - {405} != set(), (path, statuses)


def test_a_site_has_no_coordinator_routes_and_the_reverse(admin, request):
    assert admin.get("/api/v1/runs/").status_code == 404
    assert request.getfixturevalue("coordinator").get("/api/v1/studies/").status_code == 404


@pytest.mark.parametrize("installation", ["site", "coordinator"])
def test_the_openapi_schema_is_valid_and_complete(installation, capsys):
    schema = SchemaGenerator(urlconf=f"webapp.urls.{installation}").get_schema(public=True)
    validate_schema(schema)
    assert ("/api/v1/studies/" in schema["paths"]) == (installation == "site")
    assert not capsys.readouterr().err  # where a view or field that cannot be described is named


def test_a_mistyped_endpoint_is_an_error_and_no_redirect(clinician):
    response = clinician.post("/api/v1/studies")
    assert (response.status_code, "end in a slash" in response.json()["detail"]) == (404, True)
    assert "--public-url" in clinician.get("/studies/", headers={"Host": "other.example.org"}).text


def test_pages_are_not_cached_and_load_nothing_from_outside(clinician):
    response = clinician.get("/studies/")
    assert response["Cache-Control"] == "no-store"
    assert response["Content-Security-Policy"].startswith("default-src 'self'")
