"""Flower's own SuperLink and SuperNodes with its SecAgg+, over TLS."""

import os
import sys
from pathlib import Path

import federation  # noqa: F401 - turns off Flower's telemetry, for the processes that start here too
from benchmarks.rounds.job import Job
from benchmarks.rounds.processes import Processes, free_port
from webapp.home import Home, InstallationRole
from workers.certificates import own_certificate

_PROJECT = """
[project]
name = "round"
version = "1.0.0"
[tool.flwr.app]
publisher = "wardround"
[tool.flwr.app.components]
serverapp = "app:server"
clientapp = "app:client"
"""


def measure(job: Job) -> dict[str, float]:
    environment, port, app = job.publish(), free_port(), job.folder / "app"
    environment |= {"FLWR_HOME": str(job.folder), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    home = Home(job.folder / "authority")
    home.create(InstallationRole.COORDINATOR)
    tls = own_certificate(home, ["127.0.0.1", "localhost"])
    app.mkdir()
    (app / "pyproject.toml").write_text(_PROJECT)
    (app / "app.py").write_text(Path(__file__).with_name("flower_app.py").read_text())
    (job.folder / "config.toml").write_text(
        f'[superlink]\ndefault = "round"\n[superlink.round]\naddress = "127.0.0.1:{port}"\n'
        f'root-certificates = "{tls.authority}"\n'
    )
    with Processes(job.folder, environment) as processes:
        certificates = ("--ssl-certfile", tls.file, "--ssl-keyfile", tls.key, "--ssl-ca-certfile", tls.authority)
        processes.start("superlink", "flower-superlink", "--host", "127.0.0.1", "--port", port, *certificates)
        for site in range(job.sites):
            processes.start(
                f"supernode-{site}",
                *("flower-supernode", "--host", "127.0.0.1", "--port", free_port(), "--node-config", f"site={site}"),
                *("--superlink", f"127.0.0.1:{port}", "--root-certificates", tls.authority),
            )
        processes.until(lambda: all("SuperNode ID" in processes.log(f"supernode-{n}") for n in range(job.sites)), 90)
        processes.start("run", "flwr", "run", app, "round", "--stream")
        processes.wait_for("run")
    return job.result()
