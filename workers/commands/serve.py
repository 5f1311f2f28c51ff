"""One installation: this process serves the web, and keeps the workers running."""

import asyncio
import contextlib
import os
import shutil
import signal
import socket
import ssl
import time
from argparse import Namespace
from pathlib import Path

import django
import filelock
import uvicorn
from django.conf import settings
from django.core.management import call_command
from django.db import OperationalError, connection

from inference.errors import Refused
from webapp.home import Home, InstallationRole
from workers.addresses import Address, addresses
from workers.processes import Process

QUEUES = {InstallationRole.SITE: ("inference", "federation"), InstallationRole.COORDINATOR: ("federation",)}
DAY = 24 * 3600


class Server(uvicorn.Server):
    def capture_signals(self) -> contextlib.nullcontext[None]:  # type: ignore[override]
        """There may be two servers, so signals are handled for both at once."""
        return contextlib.nullcontext()


def run(options: Namespace) -> None:
    role = InstallationRole(options.role)
    home = Home((options.home or Path("~/.wardround", role)).expanduser().resolve())
    home.create(role)
    home.enter()
    try:
        with filelock.FileLock(home / "lock", blocking=False):
            shutil.rmtree(home.scratch)
            home.scratch.mkdir()
            places = addresses(options, home)
            listeners = [place.listen() for place in places]
            _configure(home, places, options.ca)
            _start_django(places[0].url)
            asyncio.run(_serve(home, places, listeners, options))
    except filelock.Timeout:
        raise Refused(f"The installation in {home.path} is already running.") from None


def _configure(home: Home, places: list[Address], authority: Path | None) -> None:
    """Through the environment, so that the workers have the same settings."""
    os.environ["WARDROUND_HOME"] = str(home.path)
    os.environ["WARDROUND_PUBLIC_URL"] = places[0].url
    os.environ["WARDROUND_FEDERATION_URL"] = places[-1].url
    if home.role == InstallationRole.COORDINATOR and places[-1].certificate:
        authority = places[-1].certificate.authority or authority
    if authority:
        try:
            ssl.create_default_context(cadata=authority.read_text())
        except (OSError, ValueError, TypeError) as error:
            raise Refused(f"--ca must be a PEM certificate: {error}") from None
        os.environ["WARDROUND_FEDERATION_CA"] = str(authority.resolve())


def _start_django(url: str) -> None:
    django.setup(set_prefix=False)
    import workers.app  # noqa: F401 - becomes the app that tasks are queued on
    from webapp.accounts.actions import setup_secret

    try:
        call_command("migrate", verbosity=0)
    except OperationalError as error:
        raise Refused(f"The database cannot be used: {error}") from None
    greeting = f"The Wardround {settings.ROLE} is at {url}\n"
    if secret := setup_secret():
        greeting += f"Open this link to create its admin. It works once.\n  {url}/setup/?secret={secret}\n"
    print(greeting, end="", flush=True)
    connection.close()


async def _serve(home: Home, places: list[Address], listeners: list[socket.socket], options: Namespace) -> None:
    from webapp.asgi import application

    servers = [
        Server(
            uvicorn.Config(
                application,
                ssl_certfile=place.certificate.file if place.certificate else None,
                ssl_keyfile=place.certificate.key if place.certificate else None,
                proxy_headers=options.behind_proxy,
                lifespan="off",
                log_config=None,
                access_log=False,  # addresses can hold patient ids
                server_header=False,
                ws="websockets-sansio",
                ws_max_size=2**10,
                timeout_graceful_shutdown=2,
            )
        )
        for place in places
    ]

    def stop() -> None:
        for server in servers:
            server.should_exit = True

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    async with asyncio.TaskGroup() as group:
        keepers = [group.create_task(_keep_worker(home, queue, options.lazy)) for queue in QUEUES[settings.ROLE]]
        keepers.append(group.create_task(_keep_certificate(home, servers, options)))
        await asyncio.gather(*(server.serve([listener]) for server, listener in zip(servers, listeners, strict=True)))
        for keeper in keepers:
            keeper.cancel()


async def _keep_certificate(home: Home, servers: list[Server], options: Namespace) -> None:
    """Serve a renewed certificate without a restart. `addresses` checks the given one, or renews the own one."""

    def edition() -> object:
        return [
            file.stat().st_mtime_ns for file in (options.cert, options.key) if file and file.exists()
        ], time.time() // DAY

    served = edition()
    while True:
        await asyncio.sleep(2)
        try:
            if served != (served := edition()):
                for server, place in zip(servers, await asyncio.to_thread(addresses, options, home), strict=True):
                    if place.certificate and server.config.ssl:
                        server.config.ssl.load_cert_chain(place.certificate.file, place.certificate.key)
        except (Refused, OSError) as error:
            print(f"The certificate was not renewed, and the last one is still served. {error}", flush=True)


async def _keep_worker(home: Home, queue: str, lazy: bool) -> None:
    """A worker is simply killed at the end: its work is leased, and is taken up again."""
    from workers.chores import end_leases

    while True:
        if not settings.REDIS_URL:  # then this is the queue's only worker, and what it held need not wait to be missed
            await asyncio.to_thread(end_leases, queue)
        worker = Process(["worker", queue, *["--lazy"] * lazy], home / "logs" / f"{queue}.log", os.environ)
        try:
            while worker.running:
                await asyncio.sleep(0.5)
        finally:
            worker.stop()
        print(f"The {queue} worker ended, and is starting again. See {worker.log}.", flush=True)
        await asyncio.sleep(2)
