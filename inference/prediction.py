"""Scoring a prepared study."""

from inference.models.model import Model
from inference.prepared import Prepared
from inference.results import Result
from inference.scans import Study


def predict(model: Model, study: Study, prepared: Prepared) -> Result:
    scored = model.score(prepared)
    return Result(
        "done",
        scores={label: round(score, 4) for label, score in scored.scores.items()},
        warnings=study.warnings + prepared.warnings,
        model=model.card.version,
        worst_slice=scored.worst_slice,
    )
