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
from inference.privacy.terms import DELTA, Privacy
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
    epsilon: float | None = None,
    delta: float | None = None,
    usual: Mapping[str, Sequence[float]] = {},
    **terms: Any,
) -> Run:
    """Put a plan before the sites' admins. `terms` are its other fields."""
    sites = trainers(sites, evaluators)
    named = {name: value for name, value in {"rounds": rounds, "strategy": strategy}.items() if value}
    try:
        if privacy := _privacy(epsilon, delta, usual):
            terms |= {"privacy": privacy, "siloed": False}
        chosen = _recipe(TASKS[task], preset(TASKS[task], recipe, bool(privacy)), {**overrides, **named})
        base = None if start_over else current_model(task, chosen, bool(privacy))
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


def preset(task: Task, name: str, private: bool) -> Recipe:
    """In a private run, descent after a solved head gains no more than it costs, so one round is the default."""
    recipe = task.recipes.get(name, task.recipe)
    return recipe.with_changes(rounds=1) if private and recipe.exact_head else recipe


def current_model(task: str, recipe: Recipe, private: bool) -> tuple[Path, Card] | None:
    """The newest that a run of this recipe can build on: the federation's, or else the starter.

    A private run takes only the starter, or its model would hold more of its patients than its card says. No run
    takes a private run's model, whose standardization is noisy for good.
    """
    runs = (
        [] if private else [run for run in Run.objects.with_models().filter(task=task) if not run.parsed_plan.privacy]
    )
    alike = (run.model_file for run in runs if recipe.builds_like(run.parsed_plan.recipe))
    for file in (*alike, starter_file(task)):
        with suppress(Refused):  # the task has no starter, or an earlier release made the model
            if recipe.builds_like((card := read_card(file)).recipe):
                return file, card
    return None


def _privacy(epsilon: float | None, delta: float | None, usual: Mapping[str, Sequence[float]]) -> Privacy | None:
    if epsilon is None:
        if delta is not None or usual:
            raise Refused(
                "A run is differentially private only if it is given an ε. Give one, or leave out δ and `usual`."
            )
        return None
    sizes = {canonical(column): size for column, size in usual.items()}
    return Privacy.model_validate({"epsilon": epsilon, "delta": DELTA if delta is None else delta, "usual": sizes})


def _recipe(task: Task, recipe: Recipe, changes: dict[str, Any]) -> Recipe:
    if unknown := changes.keys() - (Recipe.model_fields.keys() - {"name"}):
        raise Refused(f"A recipe has no setting “{min(unknown)}” that can be changed.")
    if isinstance(columns := changes.get("columns"), str):
        changes["columns"] = [name for name in re.split(r"[,;\n\t]", columns) if name.strip()]
    recipe = recipe.with_changes(**changes)
    recipe = recipe.with_changes(columns=tuple(map(canonical, recipe.columns)))
    if task.estimates_age and AGE in recipe.columns:
        raise Refused("A model that estimates age cannot be given the age. Take that column out.")
    return recipe


def _in_words(error: ValidationError) -> Iterator[str]:
    for fault in error.errors():
        message = fault["msg"].removeprefix("Value error, ")
        yield f"{fault['loc'][0]}: {message}." if fault["loc"] else f"{message[0].upper()}{message[1:]}."
