"""Calling a function in a child process, under a cap on memory and time. A child stays warm between calls."""

import contextlib
import json
import os
import select
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import psutil
from pydantic_core import to_json

from inference.errors import Refused

TICK_SECONDS = 0.2
RENEW_SECONDS = 1


class ChildFailed(Exception):
    """The message says how, in words for a user. The details are in the worker's log."""


class OverLimit(ChildFailed):
    """The child passed its cap on memory or time."""


class ChildDied(ChildFailed):
    """The child crashed or was killed."""


class Child:
    def __init__(self, module: str, *, memory: int | None = None, environment: Mapping[str, str] = {}) -> None:
        self._command = [sys.executable, "-P", "-m", "workers.children.loop", module]
        self._memory = memory
        self._environment = environment
        self._process: subprocess.Popen[bytes] | None = None

    def call(
        self,
        function: str,
        arguments: Mapping[str, Any],
        *,
        renew: Callable[[], None] = lambda: None,
        progress: Callable[..., None] = lambda *_: None,
        patience: float | None = None,
    ) -> Any:
        """The function's return value.

        `progress` is given whatever the function reports, and `patience` is how many seconds may pass between
        reports. `renew` is called every few seconds. If either callback raises, the child is ended.
        """
        if not self._process or self._process.poll() is not None:
            self.close()
            self._scratch = tempfile.mkdtemp()  # a child that is killed cannot remove the scans that it unpacked
            pipe, environment = subprocess.PIPE, {**os.environ, **self._environment, "TMPDIR": self._scratch}
            self._process = subprocess.Popen(self._command, bufsize=0, stdin=pipe, stdout=pipe, env=environment)
        try:
            for kind, value in self._exchange(self._process, to_json([function, arguments]), renew, patience):
                if kind != "progress":
                    break
                progress(*value)
        except BaseException:
            self.close()
            raise
        if kind == "refused":
            raise Refused(value)
        if kind == "failed":
            self.close()  # its state may be anything now
            raise ChildFailed(value)
        return value

    def close(self) -> None:
        if self._process:
            with self._process:
                self._process.kill()
            shutil.rmtree(self._scratch, ignore_errors=True)
        self._process = None

    def _exchange(
        self, process: subprocess.Popen[Any], request: bytes, renew: Callable[[], None], patience: float | None
    ) -> Iterator[tuple[str, Any]]:
        requests: Any = process.stdin
        replies: Any = process.stdout
        with contextlib.suppress(BrokenPipeError):  # its death is noticed below
            requests.write(request + b"\n")
        heard = renewed = time.monotonic()
        pending = b""
        while True:
            if select.select([replies], [], [], TICK_SECONDS)[0]:
                if not (chunk := replies.read(2**20)):
                    raise ChildDied(
                        "The process that did the work ended without an answer, perhaps for lack of memory."
                    )
                *lines, pending = (pending + chunk).split(b"\n")
                yield from map(json.loads, lines)
                heard = time.monotonic()
            if patience and time.monotonic() - heard > patience:
                raise OverLimit(f"One step took more than the limit of {patience:g} seconds.")
            if self._memory and psutil.Process(process.pid).memory_info().rss > self._memory:
                raise OverLimit(f"It needs more than the limit of {self._memory / 2**30:.2g} GB of memory.")
            if time.monotonic() - renewed > RENEW_SECONDS:
                renew()
                renewed = time.monotonic()
