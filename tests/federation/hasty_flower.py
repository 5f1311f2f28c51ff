"""Flower's SuperNode and SuperExec, less two waits that would make each message take ten seconds."""

import multiprocessing
import sys
import time
from types import SimpleNamespace

import federation  # noqa: F401 - switches off Flower's telemetry

FORK = multiprocessing.get_context("fork")


def node():
    """It looks for messages more often."""
    from flwr.supernode import start_client_internal
    from flwr.supernode.cli import flower_supernode

    start_client_internal.time = SimpleNamespace(**vars(time) | {"sleep": lambda seconds: time.sleep(seconds / 30)})
    flower_supernode()


def executors():
    """One for each port. A message's process is forked from one that has imported torch, and not started anew."""
    import torch
    from flwr.supercore.superexec.executor import subprocess_executor
    from flwr.supercore.superexec.run_superexec import run_superexec
    from flwr.supernode.cli import flwr_clientapp

    import federation.on_flower  # noqa: F401

    def client(command):
        sys.argv = command
        flwr_clientapp()

    torch.optim.SGD([torch.zeros(1)])  # the first optimizer imports as much again
    subprocess_executor.subprocess = SimpleNamespace(
        Popen=lambda command, **_: FORK.Process(target=client, args=[command]).start(), DEVNULL=None
    )
    for port in sys.argv[1:]:
        FORK.Process(target=run_superexec, args=[f"127.0.0.1:{port}", True]).start()


if __name__ == "__main__":
    {"node": node, "executors": executors}[sys.argv.pop(1)]()
