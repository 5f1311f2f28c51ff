"""Where an installation listens, and whether with TLS."""

import socket
import ssl
from argparse import Namespace
from dataclasses import dataclass
from urllib.parse import urlsplit

from federation.invitations import is_loopback
from inference.errors import Refused
from webapp.home import Home
from workers.certificates import Certificate, own_certificate


@dataclass(frozen=True)
class Address:
    url: str  # as callers know it
    host: str
    port: int
    certificate: Certificate | None

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family, backlog=1024)
        except OSError as error:
            reason = (error.strerror or "").partition(" (")[0]
            raise Refused(f"Cannot listen on {self.host} port {self.port}: {reason}. Try another --port.") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener


def addresses(options: Namespace, home: Home) -> list[Address]:
    """The address for pages and REST, then the one that sites call, if that is another."""
    public = urlsplit(_public_url(options))
    host = public.hostname or ""
    pages_need_tls = public.scheme == "https" and not options.behind_proxy
    certificate = _certificate(options, home, host) if pages_need_tls or options.federation_port else None
    found = [Address(public.geturl(), options.host, options.port, certificate if pages_need_tls else None)]
    if options.federation_port:
        url = _url("https", host, options.federation_port)
        found.append(Address(url, options.host, options.federation_port, certificate))
    return found


def _public_url(options: Namespace) -> str:
    secure = bool(options.cert or options.behind_proxy or not is_loopback(options.host))
    if not options.public_url:
        if options.behind_proxy:
            raise Refused("With --behind-proxy, give the proxy's address as --public-url.")
        host = socket.getfqdn() if options.host in ("0.0.0.0", "::") else options.host  # noqa: S104
        return _url("https" if secure else "http", host, options.port)
    try:
        parts = urlsplit(options.public_url)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        host = ""
    if not host or parts.scheme not in ("http", "https") or parts.path.strip("/"):
        raise Refused("--public-url must be an address with no path, such as https://wardround.example.org.")
    if parts.scheme == "http" and (secure or not is_loopback(host)):
        raise Refused("--public-url must start with https://. Only loopback is served without TLS.")
    return _url(parts.scheme, host, port)


def _url(scheme: str, host: str, port: int | None) -> str:
    """Spelled as a browser spells an origin."""
    name = f"[{host}]" if ":" in host else host.lower()
    return f"{scheme}://{name}" + ("" if port in (None, {"http": 80, "https": 443}[scheme]) else f":{port}")


def _certificate(options: Namespace, home: Home, host: str) -> Certificate:
    if not (options.cert or options.key):
        return own_certificate(home, [host, "localhost", "127.0.0.1"])
    if not (options.cert and options.key):
        raise Refused("Give --cert and --key together.")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(options.cert, options.key, password="")
    except OSError as error:
        raise Refused(f"--cert and --key must be a PEM certificate and its unencrypted key: {error}") from None
    return Certificate(options.cert, options.key, None)
