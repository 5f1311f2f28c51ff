"""The coordinator's memory in whole runs of masked FedAvg, as sites and rounds grow: `./run bench round_memory`."""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.rounds import ours
from benchmarks.rounds.job import Job

CASES = ("resnet34,4,4", "10,4,4", "10,32,3", "10,4,100")


def measure(model: str, sites: int, rounds: int) -> dict[str, float]:
    """Peaks are above the idle size, in sizes of the model."""
    recipe = ours.model(model).with_changes(patience=0)
    with tempfile.TemporaryDirectory() as folder:
        job = Job(Path(folder), ours.sizes(recipe), sites, rounds)
        ours.run(job, ours.Setup(recipe, server="whole_run"))
        memory = json.loads((job.folder / "memory.json").read_text())
    size = 4 * sum(job.sizes)
    peaks = [(peak - memory["idle"]) / size for peak in (*memory["rounds"], memory["ending"])]
    figures = {"model_mb": size / 1e6, "idle_mb": memory["idle"] / 1e6, "peak": max(peaks)}
    return figures | {"first_round": peaks[0], "last_round": peaks[-2], "ending": peaks[-1]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help="MODEL,SITES,ROUNDS, with a model as in `round`")
    results = {}
    for case in parser.parse_args().cases:
        model, sites, rounds = case.split(",")
        found = results[case] = measure(model, int(sites), int(rounds))
        print(
            f"{found['model_mb']:.0f} MB model, {sites} sites, {rounds} rounds: {found['idle_mb']:.0f} MB idle, and "
            f"at most {found['peak']:.2f} models more ({found['first_round']:.2f} in the first round, "
            f"{found['last_round']:.2f} in the last)",
            flush=True,
        )
    print(json.dumps({"results": results, "ratios": {}}))


if __name__ == "__main__":
    main()
