"""What the demo does in place of each admin. Every step first looks at what an earlier start has done."""

import time
from collections.abc import Callable
from typing import Any

from federation.checkins import OPEN, Decision, RunStatus
from workers.demo.datasets import Archive
from workers.demo.installation import Installation, Rejected

ROUNDS = 3
PROGRESS_SECONDS = 10


class Federation:
    def __init__(self, coordinator: Installation, sites: list[Installation]) -> None:
        self.coordinator = coordinator
        self.sites = sites

    def check(self) -> None:
        for installation in (self.coordinator, *self.sites):
            installation.check()

    def join(self) -> None:
        """Invite each site at every start, because the coordinator's port may have changed."""
        for installation in (self.coordinator, *self.sites):
            installation.sign_in()
        known = {site["name"]: site for site in self.coordinator.list("sites/")}
        for site in self.sites:
            if site.name not in known:
                invited = self.coordinator.post("sites/", json={"name": site.name})
            elif known[site.name]["status"] != "revoked":
                invited = self.coordinator.post(f"sites/{known[site.name]['id']}/invite/")
            else:
                continue
            site.post("membership/", json={"invitation": invited["invitation"]})

    def start_run(self, task: str, archives: list[Archive], **choices: object) -> str | None:
        """The id of the task's first run, unless someone's own doings in the browser have got in its way."""
        try:
            datasets = self._import(task, archives)
            run = self._plan(task, {"rounds": ROUNDS, **choices})
            if run["status"] == RunStatus.PLANNED:
                self._enroll(run, datasets)
                self.coordinator.post(f"runs/{run['id']}/start/")
        except Rejected as rejection:
            print(f"{task}: left to you. {rejection}", flush=True)
            return None
        return run["id"]

    def follow(self, run_id: str | None) -> None:
        shown = 0
        while run_id:
            run = self.coordinator.find(f"runs/{run_id}/")
            for one in self.coordinator.list(f"runs/{run_id}/rounds/")[shown:]:
                figures = {"loss": one["loss"], one["metric_name"]: one["metric"]}
                known = [f"{name} {value:.3f}" for name, value in figures.items() if value is not None]
                answered = f"{sum(site['answered'] for site in one['sites'])} answered"
                print(f"{run['task']}: round {one['number']}, {', '.join([answered, *known])}.", flush=True)
                shown += 1
            if run["status"] not in (*OPEN, RunStatus.DELIVERING):
                outcome = f"The hospitals have model {run['model']}." if run["model"] else run["reason"]
                print(f"{run['task']}: {run['status']}. {outcome}", flush=True)
                return
            self.check()
            time.sleep(1)

    def _import(self, task: str, archives: list[Archive]) -> dict[str, str]:
        """Each site's dataset, by the site's name, once all are ready."""
        name = f"Demo {task}"
        ids = {}
        for site, archive in zip(self.sites, archives, strict=True):
            dataset = next((one for one in site.list("datasets/", task=task) if one["name"] == name), None)
            if not dataset:
                files = {"files": ("dataset.zip", archive())}
                dataset = site.post("datasets/", data={"name": name, "task": task, "confirm": "true"}, files=files)
            elif dataset["status"] == "failed":
                site.post(f"datasets/{dataset['id']}/retry/")
            ids[site.name] = dataset["id"]
        due = 0.0
        while True:
            datasets = [found for site in self.sites if (found := site.find(f"datasets/{ids[site.name]}/"))]
            if problem := next((one["reason"] for one in datasets if one["reason"]), None):
                raise Rejected(f"A hospital could not import its {task} dataset. {problem}")
            if all(one["status"] == "ready" for one in datasets):
                return ids
            if time.monotonic() > due:
                due = time.monotonic() + PROGRESS_SECONDS
                print(f"{task}: importing, {sum(one['done'] for one in datasets)} studies so far.", flush=True)
            time.sleep(1)

    def _plan(self, task: str, choices: dict[str, object]) -> Any:
        if earlier := self.coordinator.list("runs/", task=task):
            return earlier[-1]
        names = {site.name for site in self.sites}
        roster = [site["id"] for site in self.coordinator.list("sites/", status="joined") if site["name"] in names]
        return self.coordinator.post("runs/", json={"task": task, "sites": roster, **choices})

    def _enroll(self, run: Any, datasets: dict[str, str]) -> None:
        path = f"enrollments/{run['id']}/"
        sites = [site for site in self.sites if site.name in {one["name"] for one in run["sites"]}]
        self._wait(lambda: all(site.find(path) for site in sites))
        for site in sites:
            if (site.find(path) or {}).get("status") == Decision.INVITED:
                site.post(f"{path}enroll/", json={"plan_hash": run["plan_hash"], "dataset": datasets[site.name]})
        states = lambda: [site["state"] for site in self.coordinator.find(f"runs/{run['id']}/")["sites"]]  # noqa: E731
        self._wait(lambda: Decision.INVITED not in states())

    def _wait(self, done: Callable[[], bool], seconds: float = 60) -> None:
        deadline = time.monotonic() + seconds
        while not done() and time.monotonic() < deadline:
            time.sleep(0.3)
