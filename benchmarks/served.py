"""The accuracy table's br35h row through real installations: imported, trained, served and scored over REST."""

import argparse
import json
import shutil
import tempfile
import time
from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks._data import data_folder
from benchmarks.accuracy import SITES
from federation.comparing.dealing import deal
from inference.datasets.selection import Kept
from inference.evaluation.vectors import shares
from inference.examples import Split
from inference.starters.samples import BR35H, kept_of
from inference.tasks import TASKS
from workers.commands.demo import running
from workers.demo.datasets import Archive, archive_of
from workers.demo.installation import Installation

TASK = TASKS["brain-tumor"]


def results(site: Installation, tested: list[Kept]) -> list[dict]:
    files = (one.look.entry.paths[0] for one in tested)
    sent = [site.post("studies/", data={"task": TASK.name}, files={"files": (f.name, f.read_bytes())}) for f in files]
    found = []
    for study in sent:
        while not (result := site.find(f"studies/{study['id']}/")["result"]):
            time.sleep(0.2)
        found.append(result)
    return found


def figures(tested: list[Kept], found: list[dict], model: str) -> dict[str, float]:
    """Each patient counts once, and a refused study counts as a wrong answer."""
    if {result["model"] for result in found if result["scores"]} != {model}:
        raise RuntimeError("The site did not serve the run's model.")
    share = shares([one.example for one in tested])
    truth = np.array([one.example.labels == ("tumor",) for one in tested])
    scores = np.array([result["scores"].get("tumor", not ill) for result, ill in zip(found, truth, strict=True)], float)
    return {
        "patients": round(share.sum()),
        "studies": len(tested),
        "refused": sum(not result["scores"] for result in found),
        "accuracy": np.average((scores > 0.5) == truth, weights=share),
        "auroc": roc_auc_score(truth, scores, sample_weight=share),
        "inconclusive": np.average([result["verdict"] == "inconclusive" for result in found], weights=share),
    }


def measure(data: Path, work: Path, home: Path, port: int) -> dict[str, float]:
    kept = {one.example: one for one in kept_of([BR35H], data, TASK, work)}
    dealt = deal(TASK, list(kept), "iid", SITES).values()
    tested = [one for example, one in kept.items() if example.split is Split.TEST]
    training = [[kept[one].look.entry for one in own if one.split is not Split.TEST] for own in dealt]
    with running(home, Namespace(port=port, sites=SITES)) as federation:
        for site in federation.sites:  # so that SAM does not prepare the same pictures again
            site.home.cache.path.mkdir(exist_ok=True)
            for example in kept:
                shutil.copy(example.prepared, site.home.cache.path)
        archives: list[Archive] = [partial(archive_of, data / BR35H.folder, TASK, entries) for entries in training]
        run = federation.start_run(TASK.name, archives, rounds=TASK.recipe.rounds, start_over=True, siloed=False)
        federation.follow(run)
        site, model = federation.sites[0], federation.coordinator.find(f"runs/{run}/")["model"]
        site.post(f"models/{model}/pin/")  # the starter has seen the site's own held-out patients, and may hold it back
        return figures(tested, results(site, tested), model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, metavar="FOLDER", help="keeps prepared studies between runs")
    parser.add_argument("--port", type=int, default=8700, help="the first of six (default: %(default)s)")
    options = parser.parse_args()
    data = data_folder(parser, "br35h")
    with tempfile.TemporaryDirectory() as scratch:
        found = measure(data, options.work or Path(scratch), Path(scratch, "federation"), options.port)
    print(json.dumps({"br35h": found, "ratios": {}}))


if __name__ == "__main__":
    main()
