"""A site in this process, and a real coordinator whose certificate comes from a private authority."""

import socket
import ssl
import time
from types import SimpleNamespace

import pytest

from tests.end_to_end.installations import Api, Programs, free_ports, until
from tests.webapp.proxy import Proxy
from webapp.home import Home, InstallationRole
from webapp.membership.models import Membership
from workers.certificates import own_certificate

HOST = "coordinator.test"  # only the proxy knows where it is


def certificate(folder, hosts=(HOST, "localhost")):
    home = Home(folder)
    home.create(InstallationRole.COORDINATOR)
    return own_certificate(home, hosts)


@pytest.fixture(scope="module")
def there(tmp_path_factory):
    programs, port = Programs(tmp_path_factory.mktemp("connection")), free_ports()
    issued = certificate(programs.folder / "authority")
    tls = ("--cert", issued.file, "--key", issued.key, "--ca", issued.authority)
    program = programs.start(
        "coordinator", "serve", "--role", "coordinator", "--port", port, "--public-url", f"https://{HOST}:{port}", *tls
    )
    api = Api.set_up(program, f"https://localhost:{port}", issued.authority)
    yield SimpleNamespace(api=api, port=port, issued=issued, site=api.do("sites/", json={"name": "General"})["id"])
    programs.end()


@pytest.fixture(autouse=True)
def _resolver(monkeypatch):
    """It knows loopback alone."""
    real = socket.getaddrinfo

    def resolve(host, *others, **options):
        if host not in ("localhost", "127.0.0.1"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real("127.0.0.1", *others, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)


@pytest.fixture
def use_proxy(monkeypatch):
    for name in ("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    return lambda url: monkeypatch.setenv("HTTPS_PROXY", url)


@pytest.fixture
def proxy(admin, there, use_proxy):
    """The site has joined through it."""
    with Proxy(HOST, there.port) as proxy:
        use_proxy(proxy.url)
        invitation = there.api.do(f"sites/{there.site}/invite/")["invitation"]
        assert admin.post("/api/v1/membership/", {"invitation": invitation}).status_code == 201
        yield proxy


def failed(admin):
    return admin.post("/api/v1/membership/test/").json()["failed"]


def test_a_site_joins_and_checks_in_through_a_proxy(admin, there, proxy):
    assert failed(admin) is None
    assert proxy.tunnels == 2
    left = admin.get("/api/v1/egress/").json()["results"]
    assert [(one["kind"], one["recipient"]) for one in left] == [
        (kind, f"https://{HOST}:{there.port}") for kind in ("check-in", "joining")
    ]


def test_a_proxy_that_opens_tls_needs_its_authority(admin, there, proxy, use_proxy, settings, tmp_path):
    own, facing_site = certificate(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    facing_site.load_cert_chain(own.file, own.key)
    with Proxy(HOST, there.port, (facing_site, ssl.create_default_context(cafile=there.issued.authority))) as opening:
        use_proxy(opening.url)
        test = admin.post("/api/v1/membership/test/").json()
        assert (test["failed"], test["passed"], "--ca" in test["detail"]) == ("tls", ["dns", "tcp", "proxy"], True)
        settings.FEDERATION_CA = str(own.authority)
        assert failed(admin) is None


def test_the_test_names_the_stage_that_fails(admin, there, proxy, use_proxy, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("federation.signing.time", SimpleNamespace(time=lambda: time.time() - 600))
        assert failed(admin) == "clock"
    there.api.do(f"sites/{there.site}/revoke/")
    assert failed(admin) == "authorization"
    Membership.objects.update(key="0" * 64)
    assert failed(admin) == "coordinator"
    Membership.objects.update(url="https://elsewhere.test")
    assert failed(admin) == "proxy"
    use_proxy("")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        Membership.objects.update(url=f"https://127.0.0.1:{closed.getsockname()[1]}")
        assert failed(admin) == "tcp"
    Membership.objects.update(url=f"https://{HOST}:{there.port}")
    assert failed(admin) == "dns"


def test_a_renewed_certificate_is_served_without_a_restart_and_the_site_stays_a_member(admin, there, proxy):
    there.issued.key.unlink()
    renewed = certificate(there.issued.file.parent).file.read_text()
    until(lambda: ssl.get_server_certificate(("127.0.0.1", there.port)) == renewed, 60)
    assert failed(admin) is None
