"""Scoring a prepared study."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray

from inference.errors import Refused
from inference.evaluation.census import VOLUME
from inference.models.model import Model
from inference.models.slices import expected
from inference.prepared import Prepared
from inference.results import Result
from inference.scans import Study
from inference.starters import starter_file
from inference.tasks import TASKS, SliceRule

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
    scored = model.score(prepared)
    scores = expected(TASKS[model.card.task], torch.from_numpy(scored.outputs)).tolist()
    result = Result(
        "done",
        scores={label: round(score, 4) for label, score in zip(TASKS[model.card.task].labels, scores, strict=True)},
        warnings=warnings + scored.warnings,
        model=model.card.version,
        worst_slice=scored.worst_slice,
    )
    return Prediction(result)


def _would_misread(model: Model, prepared: Prepared) -> bool:
    """To a model that has seen only mid-brain slices, a healthy vertex or skull base looks like the worst slice."""
    by_worst = TASKS[model.card.task].slice_rule is SliceRule.WORST
    return by_worst and len(prepared.images) >= VOLUME and not model.card.knows_volumes
