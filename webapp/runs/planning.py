"""Making a plan of what a coordinator asks for."""

import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.db import transaction
from pydantic import ValidationError

from federation.checkpoints import BASE_FILE
from federation.plans import Member, Plan
from inference.errors import Refused
from inference.files import write_atomically
from inference.measures.names import AGE, canonical
from inference.models.cards import Card, read_card
from inference.models.recipes import Recipe
from inference.starters import starter_file
from inference.tasks import TASKS, Task
from webapp.runs.actions import announce
from webapp.runs.models import DEADLINE_MINUTES, Participation, Run
from webapp.sites.models import Site


def plan_run(
    task: str,
    *,
    sites: Sequence[Site] | None = None,
    evaluators: Sequence[Site] = (),
    recipe: str = "default",
    overrides: Mapping[str, Any] = {},
    rounds: int | None = None,
    strategy: str | None = None,
    start_over: bool = False,
    deadline: int = DEADLINE_MINUTES,
    **terms: Any,
) -> Run:
    """Put a plan before the sites' admins. `terms` are its other fields."""
    sites = trainers(sites, evaluators)
    named = {name: value for name, value in {"rounds": rounds, "strategy": strategy}.items() if value}
    try:
        chosen = _recipe(TASKS[task], recipe, {**overrides, **named})
        base = None if start_over else current_model(task, chosen)
        plan = Plan(
            run=str(uuid.uuid4()),
            task=task,
            rounds=chosen.rounds,
            roster=members(sites, evaluators),
            recipe=chosen,
            base=base[1].version if base else "",
            **terms,
        )
    except ValidationError as error:
        raise Refused("\n".join(_in_words(error))) from None
    run = Run(
        id=uuid.UUID(plan.run), task=task, plan=plan.model_dump(mode="json"), plan_hash=plan.hash, deadline=deadline
    )
    if base:
        write_atomically(run.folder / BASE_FILE, base[0].read_bytes())
    with transaction.atomic():
        run.save()
        Participation.objects.bulk_create(
            Participation(run=run, site=one, key=one.key) for one in {*sites, *evaluators}
        )
        announce(run)
    return run


def trainers(sites: Sequence[Site] | None, evaluators: Sequence[Site]) -> list[Site]:
    """Unless sites are named, all that have joined."""
    named = dict.fromkeys(Site.objects.joined() if sites is None else sites)
    if not (training := [site for site in named if site not in evaluators]):
        raise Refused("A run needs at least one site that has joined and trains.")
    return training


def members(sites: Sequence[Site], evaluators: Sequence[Site]) -> tuple[Member, ...]:
    """A site that is named in both only evaluates."""
    roster = sorted({*sites, *evaluators}, key=lambda site: site.node)
    return tuple(Member(node=one.node, name=one.name, key=one.key, evaluates_only=one in evaluators) for one in roster)


def current_model(task: str, recipe: Recipe) -> tuple[Path, Card] | None:
    """The newest that a run of this recipe can build on: the federation's, or else the starter."""
    runs = Run.objects.with_models().filter(task=task)
    alike = (run.model_file for run in runs if recipe.builds_like(run.parsed_plan.recipe))
    for file in (*alike, starter_file(task)):
        with suppress(Refused):  # the task has no starter, or an earlier release made the model
            if recipe.builds_like((card := read_card(file)).recipe):
                return file, card
    return None


def _recipe(task: Task, name: str, changes: dict[str, Any]) -> Recipe:
    if unknown := changes.keys() - (Recipe.model_fields.keys() - {"name"}):
        raise Refused(f"A recipe has no setting “{min(unknown)}” that can be changed.")
    if isinstance(columns := changes.get("columns"), str):
        changes["columns"] = [name for name in re.split(r"[,;\n\t]", columns) if name.strip()]
    recipe = task.recipes[name].with_changes(**changes)
    recipe = recipe.with_changes(columns=tuple(map(canonical, recipe.columns)))
    if task.estimates_age and AGE in recipe.columns:
        raise Refused("A model that estimates age cannot be given the age. Take that column out.")
    return recipe


def _in_words(error: ValidationError) -> Iterator[str]:
    for fault in error.errors():
        message = fault["msg"].removeprefix("Value error, ")
        yield f"{fault['loc'][0]}: {message}." if fault["loc"] else f"{message[0].upper()}{message[1:]}."
