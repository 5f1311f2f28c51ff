"""A whole federation in one process: the same two apps and the same masking, over a mailbox in memory."""

import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from federation.coordinator import coordinate
from federation.keys import SigningKey
from federation.mailbox import Letter
from federation.participant import Participant
from federation.plans import Member, Plan
from federation.reports import RoundKind, RoundReport, Turn
from federation.server_app import BASE_FILE
from inference.examples import Example, save_manifest
from inference.files import write_atomically
from inference.models.cards import read_card
from inference.models.recipes import Recipe
from inference.tasks import TASKS


class LocalMailbox:
    """A site answers when its reply is collected."""

    def __init__(self, sites: Mapping[int, Callable[[Letter], Letter]]) -> None:
        self.sites = dict(sites)
        self._letters: dict[int, tuple[str, Letter]] = {}

    def nodes(self) -> list[int]:
        return list(self.sites)

    def post(self, node: int, message: Letter) -> str:
        self._letters[node] = uuid.uuid4().hex, message
        return self._letters[node][0]

    def collect(self, ids: Collection[str]) -> dict[str, Letter]:
        due = [node for node, (letter, _) in self._letters.items() if letter in ids and node in self.sites]
        letters = {node: self._letters.pop(node) for node in due}
        return {letter: self.sites[node](message) for node, (letter, message) in letters.items()}


@dataclass
class History:
    """Keeps the reports. No simulated site will come back or change its mind, so waiting for one is an error."""

    reports: list[RoundReport] = field(default_factory=list)
    refusals: list[tuple[int, str]] = field(default_factory=list)

    def round_started(self, number: int, kind: RoundKind) -> None:
        pass

    def waiting(self, reason: str) -> None:
        raise RuntimeError(" ".join(dict.fromkeys(why for _, why in self.refusals)) or reason)

    def turns_taken(self, turns: Sequence[Turn]) -> None:
        pass

    def site_refused(self, node: int, reason: str) -> None:
        self.refusals.append((node, reason))

    def round_finished(self, report: RoundReport) -> None:
        self.reports.append(report)


class Simulation:
    """One site for each dataset, with its keys and state in `folder`."""

    def __init__(
        self,
        task: str,
        datasets: Sequence[list[Example]],
        rounds: int,
        folder: Path,
        recipe: Recipe | None = None,
        base: Path | None = None,
        evaluators: int = 0,
        **terms: Any,
    ) -> None:
        """The last `evaluators` of the sites only evaluate. `terms` are the plan's other fields."""
        self.folder = folder
        roster = []
        for node, examples in enumerate(datasets, 2):
            save_manifest(folder / f"site-{node}" / "manifest.json", examples)
            key = SigningKey.create(folder / f"site-{node}" / "key")
            roster.append(
                Member(
                    node=node,
                    name=f"Site {node - 1}",
                    key=key.public,
                    evaluates_only=node - 2 >= len(datasets) - evaluators,
                )
            )
        if base:
            write_atomically(folder / "coordinator" / BASE_FILE, base.read_bytes())
        terms = {"siloed": False, "base": read_card(base).version if base else "", **terms}
        recipe = recipe or TASKS[task].recipe
        self.plan = Plan(run=str(uuid.uuid4()), task=task, rounds=rounds, roster=tuple(roster), recipe=recipe, **terms)

    def participant(self, node: int) -> Participant:
        site = self.folder / f"site-{node}"
        return Participant(self.plan, site / "key", site / "manifest.json", site, lambda stage, done, total: None)

    def run(self) -> tuple[Path, list[RoundReport]]:
        """The model file, and the report of each round."""
        history = History()
        mailbox = LocalMailbox({node: self.participant(node).answer for node in self.plan.keys})
        return coordinate(self.plan, mailbox, history, self.folder / "coordinator"), history.reports
