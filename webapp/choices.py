"""The choices that `inference` and `federation` define, in the form that Django's fields take."""

from federation.checkins import Decision, RunStatus
from inference.tasks import TASKS

RUN_STATUSES = [(status.value, status.capitalize()) for status in RunStatus]
DECISIONS = [(decision.value, decision.capitalize()) for decision in Decision]


def task_choices() -> list[tuple[str, str]]:
    """Fields hold this function and not its result, so that a new task needs no migration."""
    return [(task.name, task.title) for task in TASKS.values()]
