"""Every route, as each role and as nobody."""

import re
import uuid

import pytest
from django.urls import get_resolver
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.validation import validate_schema

OPEN = ("sign-in/", "sign-out/", "inactive/", "setup/", "api/v1/setup/", "federation/v1/")
EVERYONE = ("account/", "password/", "api/v1/tokens/", "api/v1/schema/", "api/v1/docs/")
CLINICIANS = ("studies/", "models/", "api/v1/studies/", "api/v1/models/", "api/v1/tasks/")


def paths(patterns, prefix=""):
    for entry in patterns:
        route = prefix + str(entry.pattern).strip("^$")
        if hasattr(entry, "url_patterns"):
            yield from paths(entry.url_patterns, route)
        else:
            route = re.sub(r"<uuid:\w+>|\(\?P<\w+>\[0-9a-f[^)]*\)", str(uuid.UUID(int=1)), route)
            yield re.sub(r"\(\?P<\w+>[^)]*\)", "999", route.replace("(?P<layer>image|mask|heat)", "image"))


def may(role, path):
    if role == "clinician":
        return path.startswith(EVERYONE + CLINICIANS)
    return role is not None


@pytest.mark.parametrize(
    ("installation", "role"),
    [("site", None), ("site", "clinician"), ("site", "admin"), ("coordinator", None), ("coordinator", "coordinator")],
)
def test_every_route_admits_its_roles_and_no_others(request, caller, installation, role):
    if installation == "coordinator":
        request.getfixturevalue("as_coordinator")
    client = caller(role)
    routes = [
        path for path in paths(get_resolver().url_patterns) if path not in ("", "api/") and not path.startswith(OPEN)
    ]
    assert len(routes) > 15
    for path in routes:
        assert get_resolver().resolve(f"/{path}")
        for method in ("get", "post", "patch", "delete"):
            response = getattr(client, method)(f"/{path}")
            to_sign_in = response.status_code == 302 and response.url.startswith("/sign-in/")
            assert response.status_code < 500
            assert (response.status_code in (401, 403) or to_sign_in) != may(role, path), (method, path)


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
