"""The same two apps on Flower's own SuperLink and SuperNode, on loopback."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.faulty.tables import imported_volumes
from federation.simulation import Simulation
from inference.models.cards import read_model
from inference.tasks import TASKS
from tests.end_to_end.installations import until

PROJECT = """
[project]
name = "wardround-test"
version = "1.0.0"
[tool.flwr.app]
publisher = "wardround"
[tool.flwr.app.components]
serverapp = "server:app"
clientapp = "client:app"
"""
SERVER = """
from pathlib import Path
from federation.on_flower import server_for
from federation.plans import Plan
from federation.simulation import History
app = server_for(Plan.model_validate_json({plan!r}), Path({folder!r}), History())
"""
CLIENT = """
from pathlib import Path
from federation.on_flower import AnySite
app = AnySite(Path({folder!r}))
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def end(process):
    for member in [*psutil.Process(process.pid).children(recursive=True), process]:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()


def test_flowers_own_runtime_gives_the_same_model(tmp_path):
    datasets = [imported_volumes(site, 30, tmp_path / "datasets") for site in range(2)]
    here, there = (
        Simulation("brain-age", datasets, 1, tmp_path / name, TASKS["brain-age"].published)
        for name in ("here", "there")
    )
    app, link, filled = (
        tmp_path / "app",
        free_port(),
        {"plan": there.plan.model_dump_json(), "folder": str(there.folder)},
    )
    app.mkdir()
    for name, text in {"pyproject.toml": PROJECT, "server.py": SERVER, "client.py": CLIENT}.items():
        (app / name).write_text(text.format(**filled))
    (tmp_path / "config.toml").write_text(
        f'[superlink]\ndefault = "test"\n[superlink.test]\naddress = "127.0.0.1:{link}"\ninsecure = true\n'
    )
    environment = os.environ | {
        "FLWR_HOME": str(tmp_path),
        "FLWR_SUPEREXEC_TASK_POLL_INTERVAL": "0.1",
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }

    with ExitStack() as stack:

        def start(*command):
            stack.callback(end, subprocess.Popen(command, env=environment))

        on_loopback = ("--insecure", "--host", "127.0.0.1", "--port")
        start("flower-superlink", *on_loopback, str(link))
        hasty, ports = (sys.executable, "-m", "tests.federation.hasty_flower"), [str(free_port()) for _ in datasets]
        for port in ports:
            start(*hasty, "node", *on_loopback, port, "--superlink", f"127.0.0.1:{link}", "--isolation", "process")
        start(*hasty, "executors", *ports)
        expected, _ = here.run()
        until(lambda: listening(link))
        subprocess.run(["flwr", "run", app, "test", "--stream"], env=environment, check=True)

    (card, weights), (wanted, same) = read_model(there.folder / "coordinator" / expected.name), read_model(expected)
    np.testing.assert_array_equal(weights, same)
    assert (card.sites, card.evaluation) == (2, wanted.evaluation)
