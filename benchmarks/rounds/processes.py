"""The processes of one contender, all on loopback and all ended together."""

import socket
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

import psutil

Found = TypeVar("Found")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Processes:
    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self._folder, self._environment = folder, environment
        self._started: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for process in self._started.values():
            with suppress(psutil.NoSuchProcess):
                for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
            process.wait()

    def start(self, name: str, *command: object, **environment: object) -> int:
        """Its process id."""
        variables = {**self._environment, **{key: str(value) for key, value in environment.items()}}
        with (self._folder / f"{name}.log").open("wb") as log:
            self._started[name] = subprocess.Popen(
                list(map(str, command)), stdout=log, stderr=log, cwd=self._folder, env=variables
            )
        return self._started[name].pid

    def log(self, name: str) -> str:
        return (self._folder / f"{name}.log").read_text(errors="replace")

    def until(self, found: Callable[[], Found | None], seconds: float = 3600) -> Found:
        deadline = time.monotonic() + seconds
        while not (value := found()):
            for name, process in self._started.items():
                if process.poll():
                    raise SystemExit(f"The process {name} failed:\n{self.log(name)[-3000:]}")
            if time.monotonic() > deadline:
                raise SystemExit("The benchmark hangs:\n" + "\n".join(self.log(name)[-1000:] for name in self._started))
            time.sleep(0.1)
        return value

    def wait_for(self, name: str) -> None:
        self.until(lambda: self._started[name].poll() == 0)
