import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store

from inference.errors import Refused
from webapp.home import Home, InstallationRole
from workers.addresses import addresses
from workers.cli import parser


@pytest.fixture
def home(tmp_path):
    Home(tmp_path).create(InstallationRole.SITE)
    return Home(tmp_path)


def address(home, options):
    return addresses(parser().parse_args(["serve", "--role", "site", *options.split()]), home)[0]


@pytest.mark.parametrize(
    ("options", "url", "host", "tls"),
    [
        ("", "http://127.0.0.1:8000", "127.0.0.1", False),
        ("--host ::1", "http://[::1]:8000", "::1", False),
        ("--host 192.0.2.1", "https://192.0.2.1:8000", "192.0.2.1", True),
        ("--host 0.0.0.0 --public-url https://Ward.example.org:443/", "https://ward.example.org", "0.0.0.0", True),
        ("--behind-proxy --public-url https://ward.example.org", "https://ward.example.org", "127.0.0.1", False),
    ],
)
def test_only_loopback_or_a_proxy_goes_without_tls(home, options, url, host, tls):
    found = address(home, options)
    assert (found.url, found.host, bool(found.certificate)) == (url, host, tls)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--host 0.0.0.0 --public-url http://localhost", "must start with https"),
        ("--public-url http://ward.example.org", "must start with https"),
        ("--public-url ward.example.org", "an address with no path"),
        ("--behind-proxy", "--public-url"),
        ("--cert missing.pem", "together"),
        ("--cert missing.pem --key missing.key", "PEM certificate"),
    ],
)
def test_unsafe_or_incomplete_options_are_refused(home, options, cause):
    with pytest.raises(Refused, match=cause):
        address(home, options)


def test_a_renewed_certificate_is_trusted_through_the_first_authority(home):
    authority = address(home, "--public-url https://old.example.org").certificate.authority.read_bytes()
    renewed = address(home, "--public-url https://new.example.org").certificate.file.read_bytes()
    policy = PolicyBuilder().store(Store([x509.load_pem_x509_certificate(authority)]))
    chain = policy.build_server_verifier(x509.DNSName("new.example.org")).verify(
        x509.load_pem_x509_certificate(renewed), []
    )
    assert len(chain) == 2


def test_a_home_keeps_its_keys_and_its_role(home):
    key = home.signing_key().public
    home.create(InstallationRole.SITE)
    assert home.signing_key().public == key
    with pytest.raises(Refused, match="belongs to a site"):
        home.create(InstallationRole.COORDINATOR)
