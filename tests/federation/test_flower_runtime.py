"""The same two apps on Flower's own SuperLink and SuperNode, on loopback."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from federation.plans import Plan
from federation.simulation import Simulation
from inference.models.cards import read_card
from tests.inference.training.phantoms import phantom_dataset

pytestmark = pytest.mark.skipif(
    not os.environ.get("WARDROUND_TEST_FLOWER"),
    reason="takes minutes, as a SuperNode starts a process for each message: set WARDROUND_TEST_FLOWER=1",
)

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
COMMON = """
import os
from pathlib import Path
from federation.plans import Plan
folder = Path(os.environ["RUN_FOLDER"])
plan = Plan.model_validate_json((folder / "plan.json").read_bytes())
"""
SERVER = """
from federation.roll_call import Patience
from federation.server_app import server_app
from federation.simulation import History
app = server_app(plan, History(), folder / "flower", Patience(poll=0.5))
"""
CLIENT = """
from federation.client_app import client_app
from federation.keys import SigningKey
from inference.examples import load_manifest
app = client_app(plan, SigningKey(folder / "site-2/key"), load_manifest(folder / "site-2/manifest.json"), print, folder)
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def end(process):
    for member in [*psutil.Process(process.pid).children(recursive=True), process]:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()


@pytest.mark.timeout(1800)
def test_flowers_own_runtime_gives_the_same_model(tmp_path):
    simulation = Simulation("phantom", [phantom_dataset(tmp_path / "prepared", range(10))], 1, tmp_path)
    expected, _ = simulation.run()
    app, link = tmp_path / "app", free_port()
    app.mkdir()
    for name, text in {"pyproject.toml": PROJECT, "server.py": COMMON + SERVER, "client.py": COMMON + CLIENT}.items():
        (app / name).write_text(text)
    (tmp_path / "config.toml").write_text(
        f'[superlink]\ndefault = "test"\n[superlink.test]\naddress = "127.0.0.1:{link}"\ninsecure = true\n'
    )
    environment = os.environ | {
        "FLWR_HOME": str(tmp_path),
        "RUN_FOLDER": str(tmp_path),
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }

    with ExitStack() as stack:

        def start(program, port, *options):
            log = stack.enter_context((tmp_path / f"{program}.log").open("w"))
            command = [program, "--insecure", "--host", "127.0.0.1", "--port", str(port), *options]
            process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
            stack.callback(end, process)
            return process

        start("flower-superlink", link)
        node = start("flower-supernode", free_port(), "--superlink", f"127.0.0.1:{link}")
        while not (joined := re.search(r"SuperNode ID: (\d+)", (tmp_path / "flower-supernode.log").read_text())):
            assert node.poll() is None
            time.sleep(0.2)
        roster = (simulation.plan.roster[0].model_copy(update={"node": int(joined[1])}),)
        (tmp_path / "plan.json").write_text(
            Plan(run="flower", task="phantom", rounds=1, roster=roster).model_dump_json()
        )
        subprocess.run(["flwr", "run", app, "test", "--stream"], env=environment, check=True)

    assert read_card(tmp_path / "flower" / "model.safetensors") == read_card(expected)
