"""A coordinator and its sites as real installations, and the ways of harming them."""

import contextlib
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import psutil

from benchmarks.faulty.relay import Passage, Relay
from benchmarks.faulty.tables import volumes_table
from federation.invitations import Invitation
from inference.errors import Refused
from webapp.home import InstallationRole
from workers.demo.installation import Installation, Rejected

SITES = 4
OUTAGE_SECONDS = 35  # just past the silence after which a site is offline
PAUSE_SECONDS = 6


def patiently(look: Callable[[], Any], seconds: float = 300) -> Any:
    """What `look` finds, through any time in which an installation is down."""
    end, problem = time.monotonic() + seconds, "It never came about."
    while time.monotonic() < end:
        try:
            if found := look():
                return found
        except Refused as refusal:
            problem = str(refusal)
        time.sleep(0.5)
    raise TimeoutError(problem)


class Victims(contextlib.ExitStack):
    """Each harm takes the passage that is being held, and returns whether there was anything to harm."""

    def __init__(self, folder: Path, redis: bool, cuts: Callable[[Passage], bool]) -> None:
        super().__init__()
        self._folder, self._cuts = folder, cuts
        self._ports = _free_ports(SITES + 2)  # the sites', Redis's, the coordinator's
        self._uses_redis = redis
        self.sites: dict[int, Installation] = {}

    def start(self) -> None:
        if self._uses_redis:
            self._start_redis()
        self.coordinator = self._start_coordinator()
        self.sites = {site: self._start_site(site) for site in range(SITES)}
        self._relays = [self.enter_context(Relay(site, self._ports[-1], self._cuts)) for site in self.sites]
        self.coordinator.sign_in()
        self.datasets = [self._join(site) for site in self.sites]

    def cut(self, held: Passage) -> bool:
        return True

    def outage(self, held: Passage) -> bool:
        self._relays[held.site].closed_until = time.monotonic() + OUTAGE_SECONDS
        return True

    def pause(self, held: Passage) -> bool:
        def resume() -> None:
            with contextlib.suppress(Rejected):  # the run has ended
                patiently(lambda: self.sites[held.site].find("membership/"))
                self.sites[held.site].post(f"enrollments/{held.run}/resume/")

        try:
            self.sites[held.site].post(f"enrollments/{held.run}/pause/")
        except Refused:
            return False
        threading.Timer(PAUSE_SECONDS, resume).start()
        return True

    def kill_client(self, held: Passage) -> bool:
        return _kill(self.sites[held.site], "children.client")

    def kill_site_worker(self, held: Passage) -> bool:
        return _kill(self.sites[held.site], "worker federation")

    def kill_site(self, held: Passage) -> bool:
        self.sites[held.site].process.stop()
        again = self._start_site(held.site)
        again.sign_in()
        self.sites[held.site] = again
        return True

    def kill_server_app(self, held: Passage) -> bool:
        return _kill(self.coordinator, "children.server")

    def kill_coordinator_worker(self, held: Passage) -> bool:
        return _kill(self.coordinator, "worker federation")

    def kill_coordinator(self, held: Passage) -> bool:
        self.coordinator.process.stop()
        again = self._start_coordinator()
        again.sign_in()
        self.coordinator = again
        return True

    def kill_broker(self, held: Passage) -> bool:
        """The default broker is no process, but a folder."""
        if self._uses_redis:
            self._redis.kill()
            self._redis.wait()
            time.sleep(3)
            self._start_redis()
        else:
            shutil.rmtree(self.coordinator.home / "broker", ignore_errors=True)
        return True

    def _start_redis(self) -> None:
        options = ["--bind", "127.0.0.1", "--port", str(self._ports[-2]), "--save", ""]
        self._redis = self.enter_context(
            subprocess.Popen(["redis-server", *options], stdout=subprocess.DEVNULL, cwd=self._folder)  # noqa: S607
        )
        self.callback(self._redis.kill)

    def _start_coordinator(self) -> Installation:
        settings = {"REDIS_URL": f"redis://127.0.0.1:{self._ports[-2]}"} if self._uses_redis else {}
        return self._start("Coordinator", InstallationRole.COORDINATOR, self._ports[-1], settings)

    def _start_site(self, site: int) -> Installation:
        return self._start(f"Hospital {ascii_uppercase[site]}", InstallationRole.SITE, self._ports[site], {})

    def _start(self, name: str, role: InstallationRole, port: int, settings: dict[str, str]) -> Installation:
        # On a busy machine, clients that yielded to all else would starve.
        started = Installation(name, role, self._folder, port, 1, ["--lazy"], WARDROUND_TRAINING_NICE="0", **settings)
        self.callback(lambda: started.process.stop() if started.process.running else None)
        return started

    def _join(self, number: int) -> str:
        """The id of the site's dataset."""
        site = self.sites[number]
        site.sign_in()
        invitation = Invitation.parse(self.coordinator.post("sites/", json={"name": site.name})["invitation"])
        relayed = invitation.coordinator.model_copy(update={"url": self._relays[number].url})
        site.post("membership/", json={"invitation": Invitation(coordinator=relayed, secret=invitation.secret).text()})
        fields = {"name": "Volumes", "task": "brain-age", "confirm": "true"}
        table = {"files": ("volumes.csv", volumes_table(number, 60 + 20 * number))}
        return site.post("datasets/", data=fields, files=table)["id"]


def _kill(installation: Installation, words: str) -> bool:
    killed = False
    for process in psutil.Process(installation.process.pid).children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if words in " ".join(process.cmdline()):
                process.kill()
                killed = True
    return killed


def _free_ports(count: int) -> list[int]:
    """Below those that the system hands to outgoing connections, so that none is taken while its owner is dead."""
    free: list[int] = []
    for port in range(31_000, 32_000):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            free.append(port)
        if len(free) == count:
            break
    return free
