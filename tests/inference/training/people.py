"""Generated tables of measures with a planted signal. They train in no time."""

import numpy as np

from inference.examples import Example, Split
from inference.prepared import Prepared
from inference.tasks import TASKS

COLUMNS = ("age", "eTIV", *(f"measure-{number}" for number in range(6)))
SPLITS = (Split.VALIDATION, Split.TEST, Split.TRAIN, Split.TRAIN, Split.TRAIN)


def recipe_for(task, name="default", **changes):
    columns = COLUMNS[1:] if TASKS[task].estimates_age else COLUMNS
    return TASKS[task].recipes[name].with_changes(columns=columns, **changes)


def people(folder, seeds, task="cognitive-decline"):
    """Odd seeds decline, which thins measure 0. Measure 1 follows age."""
    examples = []
    for seed in seeds:
        random = np.random.default_rng(seed)
        age, thickness = random.uniform(20, 90), random.normal(2.5, 0.1, 6)
        thickness[:2] -= 0.3 * (seed % 2), age / 50
        path = folder / f"{seed}.safetensors"
        Prepared.of_measures(dict(zip(COLUMNS, [age, random.normal(1.5e6, 1e5), *thickness], strict=True))).save(path)
        labels = () if TASKS[task].estimates_age else ("decline" if seed % 2 else "stable",)
        examples.append(Example(path, f"patient-{seed}", labels, SPLITS[seed % 5], age, "FM"[seed % 3 % 2], slices=0))
    return examples
