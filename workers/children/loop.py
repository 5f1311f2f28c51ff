"""The child's side of `workers.supervision`: calls arrive on standard input, one JSON line each."""

import errno
import importlib
import json
import logging
import os
import queue
import sys
import threading
from collections.abc import Callable

from pydantic import validate_call
from pydantic_core import to_json

from inference.errors import Refused, WeightsMissing

Report = Callable[..., None]


def main(module_name: str) -> None:
    logging.basicConfig(format="{asctime} {levelname} {name}: {message}", style="{")
    os.nice(int(os.environ.get("WARDROUND_NICE", 0)))
    if cores := os.environ.get("WARDROUND_CORES"):  # set before any thread starts, so that all inherit it
        os.sched_setaffinity(0, map(int, cores.split(",")))
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints goes to the log
    calls: queue.Queue[bytes] = queue.Queue()

    def listen() -> None:
        for line in sys.stdin.buffer:
            calls.put(line)
        os._exit(0)  # the worker has gone, and so has the lease on this work

    def send(kind: str, value: object) -> None:
        replies.write(to_json([kind, value]) + b"\n")
        replies.flush()

    threading.Thread(target=listen, daemon=True).start()
    module = importlib.import_module(module_name)
    while True:
        name, arguments = json.loads(calls.get())
        try:
            function = validate_call(getattr(module, name))  # which turns JSON back into paths and dataclasses
            send("done", function(lambda *values: send("progress", values), **arguments))
        except Refused as refusal:
            send("refused", str(refusal))
        except Exception as error:
            logging.exception("%s failed", name)
            send("failed", _in_words(error))


def _in_words(error: Exception) -> str:
    match error:
        case WeightsMissing():
            return str(error)
        case OSError(errno=errno.ENOSPC):
            return "The disk is full."
    return f"Wardround met an error of its own ({type(error).__name__}). The worker's log has the details."


if __name__ == "__main__":
    main(sys.argv[1])
