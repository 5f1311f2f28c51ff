"""Many sites on Flower's simulation engine, solving `brain-age` on made-up tables. It should equal the pooled model."""

import argparse
import json
import tempfile
import time
from pathlib import Path

from benchmarks.faulty.tables import imported_volumes
from federation.on_flower import run_on_engine
from federation.simulation import Simulation
from inference.models.cards import read_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=32)
    sites = parser.parse_args().sites
    with tempfile.TemporaryDirectory(prefix="wardround-") as temporary:
        folder = Path(temporary)
        datasets = [imported_volumes(site, 20, folder / "datasets") for site in range(sites)]
        started = time.monotonic()
        model, reports = run_on_engine(Simulation("brain-age", datasets, 1, folder / "federated"))
        seconds = time.monotonic() - started
        pooled, _ = Simulation("brain-age", [[one for own in datasets for one in own]], 1, folder / "pooled").run()
        ours, wanted = read_model(model)[1], read_model(pooled)[1]
    difference = float((abs(ours - wanted) / abs(wanted).clip(1)).max())
    print(json.dumps({"sites": len(reports[0].answered), "from_pooled": difference, "seconds": round(seconds)}))


if __name__ == "__main__":
    main()
