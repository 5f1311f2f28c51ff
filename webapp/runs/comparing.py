"""Runs side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

from inference.errors import Refused
from inference.evaluation.intervals import Figure
from webapp.runs.models import Run
from webapp.runs.templatetags.evaluations import side_by_side

MOST = 6


@dataclass(frozen=True)
class Comparison:
    runs: Sequence[Run]
    differences: list[tuple[str, list[object]]]  # each setting of the recipe that is not the same in all
    figures: list[tuple[str, list[Figure | None]]]  # on test patients


def compare(runs: Sequence[Run]) -> Comparison:
    if not 2 <= len(runs) <= MOST or len({run.task for run in runs}) > 1:
        raise Refused(f"Tick from two to {MOST} runs of one task.")
    recipes = [run.parsed_plan.recipe.model_dump(mode="json", exclude={"name", "rounds"}) for run in runs]
    settings = [(name, [recipe[name] for recipe in recipes]) for name in recipes[0]]
    return Comparison(
        runs,
        [(name, values) for name, values in settings if values.count(values[0]) < len(values)],
        side_by_side([run.parsed_card.evaluation if run.parsed_card else None for run in runs]),
    )
