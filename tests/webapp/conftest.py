import pytest
from rest_framework.test import APIClient

from webapp.accounts.actions import issue_token
from webapp.accounts.models import User
from webapp.home import InstallationRole


@pytest.fixture(autouse=True)
def _database(db):
    pass


@pytest.fixture
def caller():
    """Makes a client that is signed in, for pages, and has a token, for the API."""

    def make(role, name=None):
        client = APIClient(SERVER_NAME="127.0.0.1")
        if role:
            client.user = User.objects.create_user(name or role, password="a password", role=role)
            client.force_login(client.user)
            client.credentials(HTTP_AUTHORIZATION=f"Token {issue_token(client.user, 'test')[1]}")
        return client

    return make


@pytest.fixture
def clinician(caller):
    return caller("clinician")


@pytest.fixture
def admin(caller):
    return caller("admin")


@pytest.fixture
def as_coordinator(settings):
    settings.ROLE = InstallationRole.COORDINATOR
    settings.ROOT_URLCONF = "webapp.urls.coordinator"


@pytest.fixture
def coordinator(caller, as_coordinator):
    return caller("coordinator")
