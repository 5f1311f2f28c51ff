"""Signatures on every request and response, so that trust does not rest on where TLS ends."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass

from federation.buffers import digest
from federation.keys import SigningKey, is_signed_by

PREFIX = "federation/v1/"
CLOCK_TOLERANCE = 300  # seconds either way; a nonce is remembered for as long as its request could be accepted
REQUEST_HEADER = "Wardround-Request"
RESPONSE_HEADER = "Wardround-Response"


class BadSignature(Exception):
    pass


@dataclass(frozen=True)
class Seal:
    """Who sent a request, when, and the digest of its body."""

    key: str
    time: int
    nonce: str
    digest: str

    @classmethod
    def new(cls, key: SigningKey, body: bytes) -> "Seal":
        return cls(key.public, int(time.time()), secrets.token_hex(16), digest(body))

    @classmethod
    def open(cls, headers: Mapping[str, str], coordinator: str, path: str) -> "Seal":
        try:
            key, sent, nonce, body_digest, signature = headers[REQUEST_HEADER].split()
            seal = cls(key, int(sent), bytes.fromhex(nonce)[:16].hex(), body_digest)
            signed = is_signed_by(key, bytes.fromhex(signature), seal._statement(coordinator, path))
        except (KeyError, ValueError):
            raise BadSignature("The request is not signed.") from None
        if not signed:
            raise BadSignature("The request's signature is wrong.")
        if abs(int(time.time()) - seal.time) > CLOCK_TOLERANCE:
            raise BadSignature("The site's clock and the coordinator's differ by more than five minutes.")
        return seal

    def header(self, key: SigningKey, coordinator: str, path: str) -> str:
        signature = key.sign(self._statement(coordinator, path)).hex()
        return f"{self.key} {self.time} {self.nonce} {self.digest} {signature}"

    def _statement(self, coordinator: str, path: str) -> bytes:
        return f"wardround request\n{coordinator}\n{self.time}\n{self.nonce}\n{self.digest}\n{path}".encode()


def response_statement(request_header: str, status: int, body: bytes) -> bytes:
    """What the coordinator signs. It names the request, so an old response cannot answer a new one."""
    return f"wardround response\n{status}\n{digest(body)}\n{request_header}".encode()
