"""Each task's head with SAM's mask applied and without, cross-validated by patient: `python -m benchmarks.masking`."""

import argparse
import json
import os
import tempfile
from pathlib import Path

import numpy as np
import torch
from sklearn.model_selection import RepeatedKFold

from inference.examples import Example
from inference.models.backbones import backbone
from inference.models.network import Network
from inference.models.slices import probabilities
from inference.starters.samples import BR35H, NIH_CXR, OASIS
from inference.tasks import TASKS, Task
from inference.training.cache import FeatureCache
from inference.training.head import Floats, HeadSums, allowed_dimensions, projection, solve_head
from inference.training.metrics import Tally

SAMPLES = {"brain-tumor": BR35H, "chest-xray": NIH_CXR, "alzheimer": OASIS}  # one study a patient, so rows are patients
FOLDS = RepeatedKFold(n_splits=5, n_repeats=5, random_state=0)
RESAMPLES = 300


def auroc(task: Task, scores: Floats, targets: Floats, shares: Floats) -> float | None:
    """Of normal against all else, or for a multi-label task the mean over its findings."""
    labels = np.s_[:] if task.multi_label else [task.labels.index(task.normal)]
    return Tally.of(scores[:, labels], targets[:, labels], np.zeros(len(shares)), shares).metric


def cross_validate(task: Task, examples: list[Example], resamples: Floats, *, apply_mask: bool) -> Floats:
    """The folds' mean AUROC, for each way of counting the patients in `resamples` (ways, patients)."""
    recipe = task.recipe.model_copy(update={"apply_mask": apply_mask})
    cache = FeatureCache(Network(backbone(recipe.backbone), recipe), recipe)
    features = np.stack([cache.features(example.prepared).double().mean(0).cpu().numpy() for example in examples])
    targets = np.array([[label in example.labels for label in task.labels] for example in examples], float)
    areas = []
    for fitted, held in FOLDS.split(features):
        basis = projection(recipe.features, allowed_dimensions(len(fitted), recipe.features))
        sums = HeadSums.zero(basis.shape[1], len(task.labels))
        sums = sums.plus(features[fitted] @ basis, targets[fitted], np.ones(len(fitted)))
        weight, bias = solve_head(sums, recipe.features, multi_label=task.multi_label)
        scores = probabilities(task, torch.from_numpy(features[held] @ weight.T + bias)).numpy()
        areas.append([auroc(task, scores, targets[held], counts[held]) for counts in resamples])
    return np.nanmean(np.array(areas, float), axis=0)


def compare(task: Task, examples: list[Example]) -> dict[str, float]:
    """Both heads meet the same folds and the same bootstrap resamples, so the interval is that of a paired gain."""
    patients = len(examples)
    drawn = np.random.default_rng(0).multinomial(patients, np.full(patients, 1 / patients), RESAMPLES)
    resamples = np.vstack([np.ones(patients), drawn])
    masked, plain = (cross_validate(task, examples, resamples, apply_mask=mask) for mask in (True, False))
    low, high = np.percentile((masked - plain)[1:], (2.5, 97.5))
    return {"patients": patients, "masked": masked[0], "plain": plain[0], "gain_low": low, "gain_high": high}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, metavar="FOLDER", help="keeps prepared studies and features between runs")
    options = parser.parse_args()
    if not (data := os.environ.get("WARDROUND_TEST_DATA")):
        parser.error("Set WARDROUND_TEST_DATA to the folder that holds br35h, nih-cxr and oasis1.")

    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, sample in SAMPLES.items():
            examples = sample.examples(Path(data), TASKS[name], options.work or Path(scratch))
            figures[name] = found = compare(TASKS[name], examples)
            print(
                f"{name}, {len(examples)} patients: AUROC {found['masked']:.3f} with the mask, {found['plain']:.3f} "
                f"without; gain {found['masked'] - found['plain']:+.3f} "
                f"(95% interval {found['gain_low']:+.3f} to {found['gain_high']:+.3f})",
                flush=True,
            )
    print(json.dumps({"auroc": figures, "ratios": {}}))


if __name__ == "__main__":
    main()
