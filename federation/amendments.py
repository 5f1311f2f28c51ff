"""The one change that a plan can undergo: more sites on its roster."""

from collections.abc import Iterable

from federation.plans import Member, Plan


def with_members(plan: Plan, members: Iterable[Member]) -> Plan:
    roster = sorted([*plan.roster, *members], key=lambda member: member.node)
    return Plan.model_validate({**plan.model_dump(), "roster": roster})


def added_members(plan: Plan, amended: Plan) -> list[Member]:
    """The sites that `amended` adds. Empty unless it keeps the terms, and every site as it was."""
    if amended.terms != plan.terms or not set(plan.roster) <= set(amended.roster):
        return []
    return [member for member in amended.roster if member not in plan.roster]
