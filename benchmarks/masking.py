"""Each task's head with SAM's mask applied and without, cross-validated by patient: `python -m benchmarks.masking`."""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import log_softmax
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedKFold

from benchmarks._data import data_folder
from inference.evaluation.vectors import Floats, truths
from inference.examples import Example
from inference.models.encodings import Encodings
from inference.models.networks import network_for
from inference.starters.samples import BR35H, NIH_CXR, OASIS
from inference.tasks import TASKS, Task
from inference.training.head import HeadSums, allowed_dimensions, projection, solve_head

SAMPLES = {  # one study a patient, so that rows are patients
    "brain-tumor": replace(BR35H, rows="split == 'train'", studies=1),
    "chest-xray": replace(NIH_CXR, rows="split == 'train' and pixels == 224 and index < 3000", studies=1),
    "alzheimer": OASIS,
}
FOLDS = RepeatedKFold(n_splits=5, n_repeats=5, random_state=0)
RESAMPLES = 300


def auroc(task: Task, logits: Floats, targets: Floats, counts: Floats) -> float:
    """Of normal against all else, or for a multi-label task the mean over its findings."""
    labels = range(len(task.labels)) if task.multi_label else [task.labels.index(task.normal)]
    scores = logits if task.multi_label else log_softmax(logits, axis=1)
    mixed = [label for label in labels if 0 < counts @ targets[:, label] < counts.sum()]
    return float(np.mean([roc_auc_score(targets[:, at], scores[:, at], sample_weight=counts) for at in mixed]))


def cross_validate(task: Task, examples: list[Example], resamples: Floats, *, apply_mask: bool) -> Floats:
    """The AUROC of the patients' mean held-out scores, for each way of counting them in `resamples`."""
    recipe = task.recipe.with_changes(apply_mask=apply_mask)
    encodings = Encodings(network_for(recipe))
    features = np.stack([encodings.of_study(one.prepared)["features"].mean(0).tolist() for one in examples])
    targets = truths(task, examples).astype(float)
    logits = np.zeros_like(targets)
    for fitted, held in FOLDS.split(features):
        rows = (features - features[fitted].mean(0)) / features[fitted].std(0)
        basis = projection(recipe.features, allowed_dimensions(len(fitted), recipe.features))
        sums = HeadSums.of(rows[fitted] @ basis, targets[fitted], np.ones(len(fitted)), 0 * targets[fitted])
        weight, bias = solve_head(sums, recipe.features, multi_label=task.multi_label)
        logits[held] += (rows[held] @ weight.T + bias) / FOLDS.n_repeats
    return np.array([auroc(task, logits, targets, counts) for counts in resamples])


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
    data = data_folder(parser, "br35h, nih-cxr and oasis1")

    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, sample in SAMPLES.items():
            examples = sample.examples(data, TASKS[name], options.work or Path(scratch))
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
