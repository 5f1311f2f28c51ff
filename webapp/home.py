"""An installation's role, and where it keeps what. Needs no Django, so that it can be made before Django starts."""

import os
import secrets
import tempfile
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from federation.keys import SigningKey
from inference.cache import Cache
from inference.errors import Refused
from inference.files import write_atomically


class InstallationRole(StrEnum):
    SITE = "site"
    COORDINATOR = "coordinator"


@dataclass(frozen=True)
class Home:
    path: Path

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def create(self, role: InstallationRole) -> None:
        """Make whatever is missing. Keys are made once, and the role never changes."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.role not in (None, role):
            raise Refused(f"{self.path} belongs to a {self.role}. Give the {role} a --home of its own.")
        for folder in (self / "broker", self / "logs", self.scratch):
            folder.mkdir(mode=0o700, exist_ok=True)
        for secret in ("django", "pseudonyms"):
            if not self.key(secret).exists():
                write_atomically(self.key(secret), secrets.token_urlsafe(48).encode())
        if not self.key("signing").exists():
            SigningKey.create(self.key("signing"))
        write_atomically(self / "role", role.encode())

    @property
    def role(self) -> InstallationRole | None:
        return InstallationRole((self / "role").read_text().strip()) if (self / "role").exists() else None

    @property
    def scratch(self) -> Path:
        """Emptied at each start, so it has a name that no folder of the user's does."""
        return self / ".wardround-scratch"

    @property
    def cache(self) -> Cache:
        return Cache(self / "cache")

    def enter(self) -> None:
        """Keep all that this process and its children write inside the home, and for its owner alone."""
        if not self.role:
            raise Refused(f"There is no installation in {self.path}. Set WARDROUND_HOME to its home.")
        os.umask(0o077)
        tempfile.tempdir = os.environ["TMPDIR"] = str(self.scratch)

    def key(self, name: str) -> Path:
        return self / "keys" / name

    def signing_key(self) -> SigningKey:
        return SigningKey(self.key("signing"))
