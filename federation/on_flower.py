"""A `Simulation`'s two apps on Flower's own runtimes: its simulation engine, or a SuperLink with SuperNodes.

Those choose the node ids, so the server puts them on the roster, and the clients read the plan from the shared folder.
"""

import os
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from flwr.app import Context, Message
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.simulation import run_simulation

from federation.client_app import client_app
from federation.keys import SigningKey
from federation.plans import Plan
from federation.reports import Observer, RoundReport
from federation.roll_call import Patience
from federation.server_app import MODEL_FILE, server_app
from federation.simulation import History, Simulation
from inference.errors import Refused
from inference.examples import load_manifest
from inference.files import write_atomically

_PLAN_FILE = "plan-on-flower.json"


def server_for(plan: Plan, folder: Path, observer: Observer) -> ServerApp:
    app = ServerApp()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        while len(nodes := sorted(grid.get_node_ids())) < len(plan.roster):
            time.sleep(0.1)
        roster = tuple(
            member.model_copy(update={"node": node}) for member, node in zip(plan.roster, nodes, strict=True)
        )
        placed = plan.model_copy(update={"roster": roster})
        write_atomically(folder / _PLAN_FILE, placed.model_dump_json().encode())
        server_app(placed, observer, folder / "coordinator", Patience(poll=0.1))(grid, context)

    return app


class AnySite(ClientApp):
    """Flower has one ClientApp for all nodes. This one hands each message to the app of its node's site."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder

    def __call__(self, message: Message, context: Context) -> Message:
        return _site_app(self._folder, context.node_id)(message, context)


@cache
def _site_app(folder: Path, node: int) -> ClientApp:
    plan = Plan.model_validate_json((folder / _PLAN_FILE).read_bytes())
    site = folder / f"site-{list(plan.keys).index(node) + 2}"
    return client_app(plan, SigningKey(site / "key"), load_manifest(site / "manifest.json"), lambda *_: None, site)


def run_on_engine(
    simulation: Simulation, cores_a_site: float = 1, gpus_a_site: float = 0
) -> tuple[Path, list[RoundReport]]:
    """As `Simulation.run`, with as many sites at once as this machine has room for."""
    if not find_spec("ray"):
        raise Refused("Flower's simulation engine needs Ray. Install Wardround's `simulation` extra.")
    _keep_ray_local()
    plan, folder, history = simulation.plan, simulation.folder.resolve(), History()
    config = {
        "client_resources": {"num_cpus": cores_a_site, "num_gpus": gpus_a_site},
        "init_args": {"address": "local"},
    }
    run_simulation(server_for(plan, folder, history), AnySite(folder), len(plan.roster), backend_config=config)  # type: ignore[arg-type]
    return folder / "coordinator" / MODEL_FILE, history.reports


def _keep_ray_local() -> None:
    """Left to itself, Ray listens on every interface and reports its use."""
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this means loopback alone
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    from ray._private import services

    # Its dashboard process asks the clouds' metadata addresses where it runs, even with all of that switched off.
    services.start_api_server = lambda *_, **__: ("", None)
