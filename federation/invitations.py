"""The text that a site admin pastes to join a federation."""

import base64
import ipaddress
import re

import httpx
from pydantic import BaseModel, ConfigDict, Field

from inference.errors import Refused

_TEXT = re.compile(r"wardround1\.([A-Za-z0-9_-]+)\.end")


class Coordinator(BaseModel):
    """How a site reaches the coordinator and knows it."""

    model_config = ConfigDict(frozen=True)

    url: str = Field(max_length=500)
    key: str = Field(pattern="^[0-9a-f]{64}$")
    ca: str | None = None  # PEM, where the coordinator's certificate comes from a private authority


class Invitation(BaseModel):
    model_config = ConfigDict(frozen=True)

    coordinator: Coordinator
    secret: str = Field(max_length=100)

    def text(self) -> str:
        return f"wardround1.{base64.urlsafe_b64encode(self.model_dump_json().encode()).decode().rstrip('=')}.end"

    @classmethod
    def parse(cls, text: str) -> "Invitation":
        """Find the invitation in pasted text, which a mail program may have wrapped or quoted."""
        found = _TEXT.search(re.sub(r"[\s>]", "", text))
        if not found:
            raise Refused("That is not a whole invitation. Paste all of it, from “wardround1.” to “.end”.")
        try:
            invitation = cls.model_validate_json(base64.urlsafe_b64decode(found[1] + "=="))
            url = httpx.URL(invitation.coordinator.url)
        except (ValueError, httpx.InvalidURL):
            raise Refused("The invitation is damaged. Copy it again, or ask the coordinator for a new one.") from None
        if url.scheme != "https" and not (url.scheme == "http" and is_loopback(url.host)):
            raise Refused("The invitation's address does not use HTTPS. Ask the coordinator for one that does.")
        return invitation


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
