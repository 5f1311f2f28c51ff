"""Cards for models that no run has made."""

from inference.evaluation.calibration import Calibration
from inference.evaluation.census import Census
from inference.models.cards import Card
from inference.tasks import TASKS


def card_for(name, **changes):
    task = TASKS[name]
    plain = {"recipe": task.recipe, "census": Census.of(task, []), "calibration": Calibration.identity(task)}
    return Card(**{"task": name, "sites": 3, "rounds": 2, "kept_round": 1, **plain, **changes})
