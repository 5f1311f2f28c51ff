"""Scoring a prepared study."""

import math

from inference.errors import Refused
from inference.models.model import Model
from inference.prepared import Prepared
from inference.results import Result
from inference.scans import Study


def predict(model: Model, study: Study, prepared: Prepared) -> Result:
    scored = model.score(prepared)
    if not all(math.isfinite(score) for score in scored.scores.values()):
        raise Refused("The model gave a score that is not a number, so its file is damaged.", study.series)
    return Result(
        "done",
        scores={label: round(score, 4) for label, score in scored.scores.items()},
        warnings=study.warnings + prepared.warnings,
        model=model.card.version,
        worst_slice=scored.worst_slice,
    )
