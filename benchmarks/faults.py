"""Runs on real installations, with a kill or a cut connection in every sum. Each is then checked against a replay."""

import argparse
import json
import random
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from benchmarks.faulty.relay import Moment, Passage
from benchmarks.faulty.replay import Witnessed, control_file, largest_error
from benchmarks.faulty.victims import SITES, Victims, patiently
from federation.plans import Plan
from federation.questions import Question, Topic
from federation.secure_sum import steps

Harm = Callable[[Victims, Passage], bool]

STEPS = (steps.Advertise, steps.Deal, steps.Contribute, steps.Confirm, steps.Reveal)
CUTTING: tuple[Harm, ...] = (Victims.cut, Victims.pause, Victims.outage)
KILLS: tuple[Harm, ...] = (
    *(Victims.kill_client, Victims.kill_site_worker, Victims.kill_site),
    *(Victims.kill_server_app, Victims.kill_coordinator_worker, Victims.kill_coordinator, Victims.kill_broker),
)
PUBLISHED = {"recipe": "published", "rounds": 4, "siloed": False}
RUNS: tuple[dict[str, Any], ...] = (
    PUBLISHED | {"strategy": "scaffold", "sites": [1, 2, 3]},  # the fourth is added once it has started
    PUBLISHED | {"strategy": "fedadam", "overrides": {"server_rate": 5}},
    {"recipe": "default", "rounds": 3},
    PUBLISHED | {"strategy": "fedprox", "aggregation": "encrypted"},
    PUBLISHED | {"strategy": "fedavg"},
)
AT_ONCE = 2
QUORUM = 3
TOLERANCE = 1e-4


@dataclass
class Fault:
    harm: Harm
    step: type
    moment: Moment
    passes: int  # how many sites get by before the one that is hit


def schedule(harms: Sequence[Harm], seed: int) -> Iterator[Fault]:
    """Every harm comes once before any comes again, and meets every step before it meets any again."""
    dice = random.Random(seed)  # noqa: S311
    orders = {harm: cycle(dice.sample(STEPS, len(STEPS))) for harm in harms}
    while True:
        for harm in dice.sample(harms, len(harms)):
            yield Fault(harm, next(orders[harm]), dice.choice(list(Moment)), dice.randrange(QUORUM))


class Trial:
    def __init__(self, folder: Path, faults: Iterator[Fault], redis: bool) -> None:
        self.victims = Victims(folder, redis, self._cuts)
        self.done: list[tuple[str, str, str]] = []  # harm, topic, step
        self._folder, self._faults, self._lock = folder, faults, threading.RLock()
        self._seen: defaultdict[str, Witnessed] = defaultdict(Witnessed)
        # By run and site: the sum that the site last heard of, and its cohort once that is known.
        self._places: defaultdict[str, dict[int, tuple[Question, frozenset[int] | None]]] = defaultdict(dict)
        self._armed: dict[tuple[str, str, int], Fault | None] = {}  # by run, topic and round

    def run(self, fields: dict[str, Any]) -> dict[str, Any]:
        victims = self.victims
        with self._lock:  # so that no request of an admin's is lost to a fault
            run = victims.coordinator.post("runs/", json={"task": "brain-age", "start_over": True, **fields})
        for site in range(len(run["sites"])):
            self._enroll(site, run["id"])
        path = f"runs/{run['id']}/"
        patiently(lambda: all(one["state"] == "enrolled" for one in victims.coordinator.find(path)["sites"]))
        self._post(lambda: victims.coordinator.post(f"{path}start/"))
        if len(run["sites"]) < SITES:
            self._add_last_site(run["id"])
        run = patiently(lambda: (now := victims.coordinator.find(path))["status"] == "finished" and now, 1800)
        rounds = patiently(lambda: victims.coordinator.list(f"{path}rounds/"))
        numbers = self._seen[run["id"]].rounds
        return {**run, "rounds": rounds, "went_back": numbers != sorted(numbers)}

    def error_of(self, run: dict[str, Any]) -> float:
        plan, victims = Plan.model_validate(run["plan"]), self.victims
        manifests = {
            member.node: site.home / "datasets" / dataset / "manifest.json"
            for member, site, dataset in zip(plan.roster, victims.sites.values(), victims.datasets, strict=True)
        }
        model = victims.coordinator.home / "models" / f"{plan.run}.safetensors"
        return largest_error(plan, run["rounds"], model, manifests, self._seen[plan.run], self._folder / plan.run)

    def _enroll(self, site: int, run: str) -> None:
        sites, dataset, path = self.victims.sites, self.victims.datasets[site], f"enrollments/{run}/"
        patiently(lambda: sites[site].find(f"datasets/{dataset}/")["can_train"])
        approval = {"plan_hash": patiently(lambda: sites[site].find(path))["plan_hash"], "dataset": dataset}
        self._post(lambda: sites[site].post(f"{path}enroll/", json=approval))

    def _add_last_site(self, run: str) -> None:
        victims, path = self.victims, f"runs/{run}/"
        patiently(lambda: self._seen[run].rounds)
        with self._lock:  # which holds the run's messages, so that it cannot end first
            self._post(lambda: victims.coordinator.post(f"{path}amendment/", json={"sites": [SITES]}))
            self._enroll(SITES - 1, run)
            for site in range(SITES - 1):
                self._approve_roster(site, run)
            patiently(lambda: not (now := victims.coordinator.find(path))["amendment"] or _all_approve(now["sites"]))

    def _approve_roster(self, site: int, run: str) -> None:
        sites, path = self.victims.sites, f"enrollments/{run}/"
        approval = {"plan_hash": patiently(lambda: sites[site].find(path)["amendment_hash"]), "approve": True}
        self._post(lambda: sites[site].post(f"{path}amendment/", json=approval))

    def _post(self, send: Callable[[], Any]) -> None:
        def undisturbed() -> Any:
            with self._lock:
                return send()

        patiently(undisturbed)

    def _cuts(self, held: Passage) -> bool:
        with self._lock:
            stage = self._witness(held)
            if stage not in self._armed:
                self._armed[stage] = next(self._faults)
            fault = self._armed[stage]
            if not fault or (held.step and not (isinstance(held.step, fault.step) and held.moment is fault.moment)):
                return False
            fault.passes -= 1
            if fault.passes >= 0 or not fault.harm(self.victims, held):
                return False
            self._armed[stage] = None
            self.done.append((fault.harm.__name__, stage[1], held.step.step if held.step else "fetch"))
            print(
                f"{held.run[:8]} round {stage[2]}:", *self.done[-1], f"at site {held.site}, {held.moment}", flush=True
            )
            return fault.harm in CUTTING

    def _witness(self, held: Passage) -> tuple[str, str, int]:
        if not held.step:
            return held.run, "delivery", 0
        places = self._places[held.run]
        if held.moment is Moment.ASKED and isinstance(held.step, steps.Advertise):
            places[held.site] = held.step.question, None
        question = places[held.site][0]
        if held.moment is Moment.ASKED and isinstance(held.step, steps.Confirm):
            places[held.site] = question, held.step.cohort
            if list(places.values()).count(places[held.site]) == QUORUM:  # one that was away may hear old news
                self._note_sum(held.run, question, held.step.cohort)
        return held.run, question.topic.value, question.round

    def _note_sum(self, run: str, question: Question, cohort: frozenset[int]) -> None:
        seen = self._seen[run]
        seen.cohorts[question.topic, question.round] = cohort
        if question.topic is not Topic.TEST:
            seen.rounds.append(question.round)
        for site, installation in self.victims.sites.items() if question.topic is Topic.UPDATE else ():
            if not control_file(installation.home / "enrollments" / run, question.round).exists():
                seen.without_control.add((question.round, site + 2))


def _all_approve(sites: list[dict[str, Any]]) -> bool:
    return all(
        site["approves_amendment"] if site["place"] == "roster" else site["state"] != "invited" for site in sites
    )


def measure(
    folder: Path, runs: Sequence[dict[str, Any]], harms: Sequence[Harm], seed: int, redis: bool = False
) -> dict[str, Any]:
    trial, started = Trial(folder, schedule(harms, seed), redis), time.monotonic()
    with trial.victims, ThreadPool(AT_ONCE) as pool:  # whose threads do not outlast a Ctrl-C
        trial.victims.start()
        finished = list(pool.imap(trial.run, runs))
    rounds = [one for run in finished for one in run["rounds"]]
    return {
        "seed": seed,
        "faults": len(trial.done),
        **{f"by_{name}": Counter(one[at] for one in trial.done) for at, name in enumerate(("harm", "topic", "step"))},
        "runs_finished": len(finished),
        "rounds": len(rounds),
        "rounds_with_a_dropout": sum(any(site["missed"] for site in one["sites"]) for one in rounds),
        "shortest_final_roster": min(len(run["plan"]["roster"]) for run in finished),
        "runs_that_went_back_a_round": sum(run["went_back"] for run in finished),
        "largest_error": max(map(trial.error_of, finished)),
        "seconds": round(time.monotonic() - started),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--redis", action="store_true", help="the coordinator's broker is a redis-server from PATH")
    options, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="wardround-faults-"))
    print(f"The installations are in {folder}, which is kept if a check fails.", flush=True)
    result = measure(folder, RUNS, (*CUTTING, *KILLS), options.seed, options.redis)
    print(json.dumps(result))
    if result["runs_that_went_back_a_round"] or not result["largest_error"] < TOLERANCE:
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
