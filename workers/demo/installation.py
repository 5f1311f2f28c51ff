"""One of the demo's installations: an ordinary `wardround serve`, and a client of its API."""

import os
import re
import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import httpx
from pydantic import BaseModel

from inference.errors import Refused
from inference.files import write_atomically
from webapp.home import Home, InstallationRole
from workers.processes import Process

USERS = {InstallationRole.SITE: ("admin", "clinician"), InstallationRole.COORDINATOR: ("coordinator",)}


class Accounts(BaseModel):
    token: str = ""  # the first user's
    passwords: dict[str, str]  # by user name, which is also the role


class Rejected(Refused):
    """The API said no."""


class Installation:
    def __init__(
        self,
        name: str,
        role: InstallationRole,
        demo: Path,
        port: int,
        threads: int,
        options: Sequence[str],
        **settings: str,
    ) -> None:
        self.name = name
        self.url = f"http://127.0.0.1:{port}"
        home = Home(demo / name.lower().replace(" ", "-"))
        home.create(role)
        self.home = home
        self._accounts_file = home / "demo-accounts.json"
        self.accounts = (
            Accounts.model_validate_json(self._accounts_file.read_bytes())
            if self._accounts_file.exists()
            else Accounts(passwords={user: secrets.token_hex(8) for user in USERS[role]})
        )
        # Each has a database and a broker of its own, whatever the shell names.
        environment = {name: value for name, value in os.environ.items() if name not in ("DATABASE_URL", "REDIS_URL")}
        log = home / "logs" / "serve.log"
        log.unlink(missing_ok=True)
        self.process = Process(
            ["serve", "--role", role, "--home", str(home.path), "--port", str(port), *options],
            log,
            {"WARDROUND_TRAINING_THREADS": str(threads), **environment, **settings},
        )
        self._client = httpx.Client(base_url=f"{self.url}/api/v1/", timeout=120, trust_env=False)

    def sign_in(self) -> None:
        """Wait for it to start, and on its first start create its users."""
        while self.url not in self.process.log.read_text():
            self.check()
            time.sleep(0.1)
        (first, password), *others = self.accounts.passwords.items()
        if link := re.search(r"secret=(\w+)", self.process.log.read_text()):
            setup = {"secret": link[1], "username": first, "password": password, "token_name": "demo"}
            self.accounts.token = self.post("setup/", json=setup)["token"]
            write_atomically(self._accounts_file, self.accounts.model_dump_json().encode())
        self._client.headers["Authorization"] = f"Token {self.accounts.token}"
        try:
            existing = {user["username"] for user in self.list("users/")}
        except Rejected:
            raise Refused(
                f"{self.name} refuses the demo's token. Put another in {self._accounts_file}, or use a new --home."
            ) from None
        for user, password in others:
            if user not in existing:
                self.post("users/", json={"username": user, "password": password, "role": user})

    def check(self) -> None:
        if not self.process.running:
            last = (self.process.log.read_text().splitlines() or ["It said nothing."])[-1].removeprefix("wardround: ")
            raise Refused(f"{self.name} has stopped. {last}")

    def find(self, path: str) -> Any:
        """What is at the path, or None."""
        return self._request("GET", path, missing_ok=True)

    def list(self, path: str, **filters: str) -> Any:
        return self._request("GET", path, params={**filters, "page_size": 500})["results"]

    def post(self, path: str, **body: Any) -> Any:
        return self._request("POST", path, **body)

    def _request(self, method: str, path: str, missing_ok: bool = False, **options: Any) -> Any:
        try:
            response = self._client.request(method, path, **options)
        except httpx.HTTPError as error:
            self.check()
            raise Refused(f"{self.name} does not answer: {error}") from None
        if response.status_code == 404 and missing_ok:
            return None
        if response.is_error:
            raise Rejected(f"{self.name} answered {response.status_code} at {path}: {response.text[:300]}")
        return response.json()
