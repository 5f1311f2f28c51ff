"""What a round of FedAvg costs apart from training, beside Flower's SecAgg+ and NVIDIA FLARE: `./run bench round`."""

import argparse
import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.rounds import flare, flower, ours
from benchmarks.rounds.job import Job
from federation.plans import Aggregation

PEERS = {"flower-secagg": (flower.measure, 1), "nvflare": (flare.measure, 5)}  # and how many rounds each gets
ROUNDS = 7
TOLERANCE = 1e-6  # after all rounds; the weights stay below 1
PEER_TOLERANCE = 1e-4  # SecAgg+ rounds to steps of 4e-6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="resnet34", help="resnet34, or a size in millions of values")
    parser.add_argument("--sites", type=int, default=4)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="name none to run ours alone")
    parser.add_argument(
        "--megabits", type=float, default=100, help="of each site's link in a further round; 0 for none"
    )
    parser.add_argument("--encrypted", action="store_true", help="also one round under CKKS")
    options = parser.parse_args()
    setup = ours.Setup(ours.model(options.model))
    sizes, results = ours.sizes(setup.recipe), {}
    print(f"{options.sites} sites, {sum(sizes):,} values in {len(sizes)} tensors", flush=True)

    def contest(name: str, rounds: int, measure: Callable[[Job], dict[str, float]], tolerance: float) -> None:
        with tempfile.TemporaryDirectory() as folder:
            result = results[name] = measure(Job(Path(folder), sizes, options.sites, rounds))
        traffic = f", {result['bytes'] / 1e6:,.1f} MB" if "bytes" in result else ""
        print(f"{name}: {result['seconds']:.2f} s a round{traffic}, largest error {result['error']:.1e}", flush=True)
        if not result["error"] <= tolerance:
            raise SystemExit(f"The model of {name} is not the weighted mean of the sites' models.")

    contest("wardround", ROUNDS, partial(ours.measure, setup), TOLERANCE)
    if options.megabits:
        limited = replace(setup, megabits=options.megabits)
        contest(f"wardround at {options.megabits:g} Mbit/s", 1, partial(ours.measure, limited), TOLERANCE)
    if options.encrypted:
        encrypted = replace(setup, aggregation=Aggregation.ENCRYPTED)
        contest("wardround under CKKS", 1, partial(ours.measure, encrypted), TOLERANCE)
    for name in options.peers:
        measure, rounds = PEERS[name]
        contest(name, rounds, measure, PEER_TOLERANCE)
    ratios = {name: results[name]["seconds"] / results["wardround"]["seconds"] for name in options.peers}
    print(json.dumps({"values": sum(sizes), "sites": options.sites, "results": results, "ratios": ratios}))


if __name__ == "__main__":
    main()
