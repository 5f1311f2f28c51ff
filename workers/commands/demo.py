"""A coordinator and its hospitals on loopback, with runs that it plans and enrolls them in."""

import json
import os
import signal
import string
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from inference.errors import Refused
from inference.files import write_atomically
from inference.weights import ALWAYS_NEEDED, weights_file
from webapp.home import InstallationRole
from workers.demo.datasets import shares
from workers.demo.federation import Federation
from workers.demo.installation import Installation


def run(options: Namespace) -> None:
    os.umask(0o077)
    if options.port + options.sites + 1 >= 2**16:
        raise Refused("The demo needs a port for each installation and one more. Give a lower --port.")
    home = options.home.expanduser().resolve()
    tasks = shares(options.data, options.sites)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with filelock.FileLock(home / "lock", blocking=False), running(home, options) as federation:
            for position, (task, datasets) in enumerate(tasks.items()):
                started = federation.start_run(task, datasets)
                if position == 0:
                    _announce(home, federation)
                federation.follow(started)
            print("The demo's runs have ended. It keeps serving until Ctrl-C.", flush=True)
            while True:
                federation.check()
                time.sleep(1)
    except filelock.Timeout:
        raise Refused(f"A demo is already running in {home}. Stop it, or give another --home and --port.") from None
    except KeyboardInterrupt:
        print(f"Stopped. The data stays in {home}.")


@contextmanager
def running(home: Path, options: Namespace) -> Iterator[Federation]:
    (home / "demo.json").unlink(missing_ok=True)
    print("Fetching the pretrained weights, if they are not here yet.", flush=True)
    for name in ALWAYS_NEEDED:
        weights_file(name)
    print(f"Starting a coordinator and {options.sites} hospital{'s' * (options.sites > 1)} in {home}.", flush=True)
    threads = max(1, (os.cpu_count() or 1) // options.sites)
    tls = ["--federation-port", str(options.port + options.sites + 1)]
    started: list[Installation] = []
    try:
        started.append(Installation("Coordinator", InstallationRole.COORDINATOR, home, options.port, threads, tls))
        for offset, letter in enumerate(string.ascii_uppercase[: options.sites], 1):
            port = options.port + offset
            started.append(Installation(f"Hospital {letter}", InstallationRole.SITE, home, port, threads, ["--lazy"]))
        federation = Federation(started[0], started[1:])
        federation.join()
        _print_accounts(federation)
        yield federation
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):  # a second Ctrl-C must not leave any running
            signal.signal(number, signal.SIG_IGN)
        (home / "demo.json").unlink(missing_ok=True)
        for installation in started:
            installation.process.ask_to_stop()
        for installation in started:
            installation.process.stop(grace=10)


def _print_accounts(federation: Federation) -> None:
    print("\nSign in at any of these:")
    for installation in (federation.coordinator, *federation.sites):
        for user, password in installation.accounts.passwords.items():
            print(f"  {installation.name:<12} {installation.url}  {user:<12} {password}")
    print(flush=True)


def _announce(home: Path, federation: Federation) -> None:
    def entry(installation: Installation) -> dict[str, object]:
        return {"name": installation.name, "url": installation.url, **installation.accounts.model_dump()}

    ready = {"coordinator": entry(federation.coordinator), "sites": [entry(site) for site in federation.sites]}
    write_atomically(home / "demo.json", json.dumps(ready, indent=2).encode())
    print(f"Ready. Addresses and API tokens are in {home / 'demo.json'}.", flush=True)
