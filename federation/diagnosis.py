"""Which stage of reaching the coordinator failed, and what the site's admin can do about it."""

import socket
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import httpx

from federation.link import LinkError

_OUT_OF_DATE = (9, 10)  # OpenSSL's codes for a certificate that is not yet valid, and one that has expired


class Stage(StrEnum):
    """In the order in which a request passes them."""

    DNS = "dns"
    TCP = "tcp"
    PROXY = "proxy"
    TLS = "tls"
    COORDINATOR = "coordinator"
    CLOCK = "clock"
    AUTHORIZATION = "authorization"


@dataclass(frozen=True)
class Fault:
    stage: Stage
    detail: str


def diagnose(error: LinkError) -> Fault:
    stage, advice = _classify(error)
    return Fault(stage, f"{str(error).rstrip('.')}. {advice}".strip())


def _classify(error: LinkError) -> tuple[Stage, str]:
    for cause in reversed(list(_causes(error))):
        match cause:
            case socket.gaierror():
                return Stage.DNS, "DNS has no address for it, or for the proxy. Check the name, or set HTTPS_PROXY."
            case ssl.SSLCertVerificationError(verify_code=code) if code in _OUT_OF_DATE:
                return Stage.TLS, "Check this machine's clock. If it is right, the certificate needs renewing."
            case ssl.SSLCertVerificationError():
                return Stage.TLS, "If a proxy of yours opens TLS, start this site with its authority as --ca."
            case ssl.SSLError():
                return Stage.TLS, "What answers there does not speak TLS, or breaks it off."
            case httpx.ProxyError():
                return Stage.PROXY, "The proxy refused. Check HTTPS_PROXY, its password, and that it allows that host."
            case httpx.ConnectError() | httpx.ConnectTimeout():
                return (
                    Stage.TCP,
                    "Check that the coordinator and any proxy are running, and that no firewall blocks it.",
                )
            case httpx.HTTPError():
                return Stage.COORDINATOR, "The connection was made, and no whole answer came."
    if "(HTTP " in str(error):  # an answer that the coordinator did not sign
        return Stage.COORDINATOR, ""
    if "clock" in str(error):
        return Stage.CLOCK, "Set both by NTP."
    return Stage.AUTHORIZATION, ""


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """From the outermost in. `raise ... from None` hides a context from tracebacks, and keeps it."""
    while error:
        yield error
        error = error.__cause__ or error.__context__
