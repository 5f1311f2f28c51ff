"""Wardround by its real path: `wardround serve` over TLS, and the ServerApp's end and the sites as processes."""

import sys
import uuid
from dataclasses import dataclass

from benchmarks.rounds.job import Job
from benchmarks.rounds.processes import Processes, free_port
from benchmarks.rounds.relay import Relay
from federation.keys import SigningKey
from federation.plans import Aggregation, Member, Plan
from inference.models.layout import Layout
from inference.models.recipes import Recipe
from inference.tasks import TASKS
from inference.weights import VGG_16
from webapp.home import Home, InstallationRole

TASK = TASKS["chest-xray"]
_SITE_PROCESSES = 4  # more sites than this share them, as threads


def model(name: str) -> Recipe:
    """`resnet34`, or a number of millions of values: that large a dense layer on a frozen VGG16."""
    if name == "resnet34":
        return TASK.published
    return TASK.published.with_changes(backbone=VGG_16, frozen=True, hidden=max(round(float(name) * 1e6 / 25_088), 1))


def sizes(recipe: Recipe) -> list[int]:
    return Layout(TASK, recipe).sizes


@dataclass(frozen=True)
class Setup:
    recipe: Recipe
    aggregation: Aggregation = Aggregation.MASKED
    megabits: float | None = None  # a second, of each site's link in each direction
    server: str = "sums"  # a function of `benchmarks.rounds.our_server`


def run(job: Job, setup: Setup) -> int:
    """Leaves the job's result. Returns the bytes that passed the sites' links, if those are limited."""
    environment, port = job.publish(), free_port()
    coordinator, site = Home(job.folder / "coordinator"), Home(job.folder / "site")
    site.create(InstallationRole.SITE)  # for the record of what leaves, which all sites share here
    roster = tuple(
        Member(node=index + 2, name=f"Site {index}", key=SigningKey.create(job.folder / f"site-{index}" / "key").public)
        for index in range(job.sites)
    )
    plan = Plan(
        run=str(uuid.uuid4()),
        task=TASK.name,
        rounds=job.rounds,
        roster=roster,
        recipe=setup.recipe,
        aggregation=setup.aggregation,
    )
    (job.folder / "plan.json").write_text(plan.model_dump_json())
    relays = [Relay(port, setup.megabits * 1e6) for _ in roster] if setup.megabits else []
    ports = [relay.port for relay in relays] or [port] * job.sites
    python = (sys.executable, "-m")

    environment |= {"DJANGO_SETTINGS_MODULE": "webapp.settings", "DATABASE_URL": "", "REDIS_URL": ""}
    with Processes(job.folder, environment) as processes:
        serve = ("serve", "--role", "coordinator", "--home", coordinator.path)
        web = processes.start("web", *python, "workers.cli", *serve, "--port", free_port(), "--federation-port", port)
        processes.start("migrate", *python, "workers.cli", "manage", "migrate", WARDROUND_HOME=site.path)
        processes.wait_for("migrate")
        processes.until(lambda: "coordinator is at" in processes.log("web"), 120)
        processes.start(
            "server", *python, "benchmarks.rounds.our_server", setup.server, web, WARDROUND_HOME=coordinator.path
        )
        for first in range(min(job.sites, _SITE_PROCESSES)):
            own = [f"{index}:{ports[index]}" for index in range(first, job.sites, _SITE_PROCESSES)]
            processes.start(f"sites-{first}", *python, "benchmarks.rounds.our_sites", *own, WARDROUND_HOME=site.path)
        processes.wait_for("server")
    return sum(relay.bytes for relay in relays)


def measure(setup: Setup, job: Job) -> dict[str, float]:
    """Bytes are those of the messages, or where links are limited all that passed them, TLS included."""
    passed = run(job, setup)
    return job.result() | ({"bytes": passed / job.rounds} if passed else {})
