"""Scoring a prepared study."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import adaptive_max_pool2d

from inference.errors import Refused
from inference.evaluation.census import VOLUME
from inference.models.cards import Card
from inference.models.model import Model
from inference.prepared import Prepared
from inference.results import Finding, Result
from inference.scans import Study
from inference.starters import starter_file
from inference.tasks import TASKS, SliceRule
from inference.verdicts import check_age, check_sequence, estimate_age, judge

load_model = lru_cache(2 * len(TASKS))(Model.load)


@dataclass(frozen=True, eq=False)
class Prediction:
    result: Result
    heat: NDArray[np.float32] | None = None  # (slices, rows, columns), 0 to 1: what raised the leading finding's score


def predict(model: Model, study: Study, prepared: Prepared) -> Prediction:
    warnings = study.warnings + prepared.warnings
    if _would_misread(model, prepared):
        reason = f"Model {model.card.version} was trained on single slices, and cannot judge a whole volume."
        if not (starter := starter_file(model.card.task)).exists():
            raise Refused(f"{reason} Send one slice.", study.series)
        model, warnings = load_model(starter), (*warnings, f"{reason} The starter model scored this study.")
    card, task = model.card, TASKS[model.card.task]
    warnings += check_age(card.census, study) + check_sequence(card.census, study)
    scored = model.score(prepared)
    if task.estimates_age:
        error = card.evaluation.mae if card.evaluation else None
        result = estimate_age(float(scored.outputs[0]), study.patient.age, error)
    else:
        result = judge(task, card.calibration, scored.outputs)
    warnings += scored.warnings + result.warnings + card.notes
    result = replace(result, warnings=warnings, model=card.version, worst_slice=scored.worst_slice)
    if scored.evidence is None or not scored.evidence.any() or not result.findings:  # an untrained probe gives none
        return Prediction(result)
    return Prediction(result, _heat(card, scored.evidence, result.findings[0], prepared.masks))


def _would_misread(model: Model, prepared: Prepared) -> bool:
    """To a model that has seen only mid-brain slices, a healthy vertex or skull base looks like the worst slice."""
    by_worst = TASKS[model.card.task].slice_rule is SliceRule.WORST
    return by_worst and len(prepared.images) >= VOLUME and not model.card.knows_volumes


def _heat(card: Card, evidence: NDArray[np.float32], finding: Finding, masks: NDArray[np.bool_]) -> NDArray[np.float32]:
    """It fades with a score below its threshold, so that a normal study shows no hot spot."""
    task = TASKS[card.task]
    labels = next(answer.labels for answer in card.calibration.answers if answer.name == finding.label)
    raised = evidence[:, [task.labels.index(label) for label in labels]].mean(axis=1)
    if not task.multi_label:
        raised -= evidence[:, task.labels.index(task.normal)]
    raised = (raised - max(np.median(raised), 0)).clip(0)  # what every patch adds points nowhere
    if card.recipe.apply_mask:  # nor does a patch that the model saw as black
        raised *= adaptive_max_pool2d(torch.from_numpy(masks).float(), raised.shape[1:]).numpy()
    strength = 1 if finding.score >= finding.threshold else finding.score / finding.threshold
    return (raised / max(raised.max(), 1e-9) * strength).astype(np.float32)
