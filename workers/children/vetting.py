"""Scoring models on a site's held-out patients."""

import hashlib
from pathlib import Path

from inference.evaluation.figures import evaluate
from inference.evaluation.tally import Tally
from inference.examples import load_manifest
from inference.models.model import Model
from inference.tasks import TASKS
from inference.vetting import Measured, held_out, is_worse
from workers.children.loop import Report


def measure(report: Report, task: str, manifests: list[Path], models: list[Path]) -> Measured:
    definition = TASKS[task]
    examples = held_out([one for manifest in manifests for one in load_manifest(manifest)])
    cohort = hashlib.sha256(repr([(one.prepared.name, one.labels) for one in examples]).encode()).hexdigest()
    evaluations, calibrated = [], []
    for model in map(Model.load, models if examples else ()):
        outputs, calibration = model.score_examples(examples), model.card.calibration
        evaluations.append(evaluate(definition, Tally.of(definition, examples, outputs, calibration)))
        calibrated.append(calibration.apply(definition, outputs))
    return Measured(cohort, evaluations, len(calibrated) == 2 and is_worse(definition, examples, *calibrated))
