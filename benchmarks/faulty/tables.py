"""Made-up FreeSurfer tables for `brain-age`, in which volumes shrink with age and each site has ages of its own."""

import csv
import io
from pathlib import Path

import numpy as np

from inference.cache import Cache
from inference.datasets.importing import import_path
from inference.examples import Example
from inference.files import write_atomically
from inference.measures.names import ETIV, SUBCORTICAL_VOLUMES
from inference.tasks import TASKS


def volumes_table(site: int, patients: int) -> bytes:
    random, text = np.random.default_rng(site), io.StringIO()
    usual = np.array([1_500_000 if name == ETIV else 4000 for name in SUBCORTICAL_VOLUMES])
    shrinking = np.linspace(0, 0.004, len(usual))  # a year
    writer = csv.writer(text)
    writer.writerow(["subject", "age", "sex", *SUBCORTICAL_VOLUMES])
    for number in range(patients):
        age = round(random.uniform(25, 65) + 5 * (site % 5), 1)
        volumes = usual * (1 - shrinking * (age - 50) + random.normal(0, 0.06, len(usual)))
        writer.writerow([f"made-up-{site}-{number}", age, "FM"[number % 2], *volumes.round(1)])
    return text.getvalue().encode()


def imported_volumes(site: int, patients: int, folder: Path) -> list[Example]:
    write_atomically(table := folder / f"{site}.csv", volumes_table(site, patients))
    cache, studies = Cache(folder / "cache"), folder / str(site)
    return import_path(table, TASKS["brain-age"], cache, studies, b"made up", lambda done, total: None).examples
