"""Asking sites over a Flower grid, when any of them may be away, slow or unwilling."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from flwr.app import Message, RecordDict
from flwr.serverapp import Grid

from federation.plans import Panel, Plan
from federation.refusals import Refusal, RefusalError
from federation.reports import Observer, Outcome, Turn
from federation.wire import refusal_of

Reply = TypeVar("Reply")
Result = TypeVar("Result")

_REMINDER = 2.0  # seconds between calls to `Observer.waiting`


@dataclass(frozen=True)
class Patience:
    """In seconds."""

    poll: float = 0.05
    reply: float = 12 * 3600  # for a site that is still heard from; a large dataset's first features take hours
    latecomers: float = 15  # for the whole roster before the head and the test, which no site can join afterwards
    first_retry: float = 0.5  # doubled after each failure in a row
    longest_retry: float = 60


class Incomplete(Exception):
    """An attempt failed in a way that another may not. The message says why."""


class RollCall:
    def __init__(self, grid: Grid, plan: Plan, observer: Observer, patience: Patience) -> None:
        self.plan = plan
        self._grid, self._observer, self._patience = grid, observer, patience
        self._names = {member.node: member.name for member in plan.roster}
        self._refusals: set[tuple[int, Refusal]] = set()  # each is reported once a round
        self._resting: set[int] = set()  # refused or were too slow this round, and are asked again only if needed
        self._turns: list[Turn] = []

    @property
    def asked(self) -> set[int]:
        """In this round."""
        return {turn.node for turn in self._turns}

    def begin_round(self) -> None:
        self._refusals, self._resting, self._turns = set(), set(), []

    def wait_for_latecomers(self, panel: Panel) -> None:
        """Before a sum that is taken once a run. Those that were resting are asked too."""
        self._resting.clear()
        self._quorum(panel)
        deadline = time.monotonic() + self._patience.latecomers
        self._wait_until(
            lambda: not self._absent(panel) or time.monotonic() > deadline,
            lambda: f"Giving {self._absent(panel)} a moment to join.",
        )

    def insist(self, panel: Panel, attempt: Callable[[set[int]], Result]) -> Result:
        """Call `attempt` with enough of the panel's sites, until it raises no `Incomplete`."""
        delay = self._patience.first_retry
        while True:
            present = self._quorum(panel)
            if len(present - self._resting) < panel.threshold:
                self._resting.clear()
            try:
                return attempt(present - self._resting)
            except Incomplete as failure:
                self._pause(delay, f"{failure} Trying again.")
                delay = min(2 * delay, self._patience.longest_retry)

    def ask(
        self, kind: str, requests: Mapping[int, RecordDict], read: Callable[[int, RecordDict], Reply], needed: int
    ) -> dict[int, Reply]:
        """What `read` makes of each reply as it arrives. It rejects one by raising `RefusalError`."""
        pending = {}  # each message's place among the turns
        for node, content in requests.items():
            (message_id,) = self._grid.push_messages([Message(content, node, kind, ttl=self._patience.reply)])
            pending[message_id], now = len(self._turns), time.time()
            self._turns.append(Turn(node, kind, now, now + self._patience.reply, Outcome.PENDING))
        deadline = time.monotonic() + self._patience.reply
        replies = {}

        def end(message_id: str, outcome: Outcome) -> None:
            place = pending.pop(message_id)
            self._turns[place] = replace(self._turns[place], until=time.time(), outcome=outcome)

        while pending:
            present = self._present()  # read first, so that the reply of a site that answers and leaves is still taken
            for reply in self._grid.pull_messages(list(pending)):
                message_id = reply.metadata.reply_to_message_id
                node = self._turns[pending[message_id]].node
                if reply.has_error():
                    self._refused(node, refusal_of(reply.error))
                else:
                    try:
                        replies[node] = read(node, reply.content)
                    except RefusalError:
                        self._refused(node, Refusal.UNREADABLE_REPLY)
                end(message_id, Outcome.ANSWERED if node in replies else Outcome.REFUSED)
            for message_id, place in list(pending.items()):
                if (node := self._turns[place].node) not in present:
                    end(message_id, Outcome.DROPPED)
                elif time.monotonic() > deadline:
                    self._resting.add(node)
                    end(message_id, Outcome.LATE)
            self._observer.turns_taken(self._turns)
            if pending:
                time.sleep(self._patience.poll)
        if len(replies) < needed:
            missing = ", ".join(self._names[node] for node in sorted(requests.keys() - replies.keys()))
            raise Incomplete(f"{len(replies)} of the {needed} sites needed did their part, and {missing} did not.")
        return replies

    def _present(self) -> set[int]:
        return self._names.keys() & self._grid.get_node_ids()

    def _absent(self, panel: Panel) -> str:
        present = self._present()
        return ", ".join(self._names[node] for node in panel.keys if node not in present)

    def _quorum(self, panel: Panel) -> set[int]:
        needed = panel.threshold
        while len(present := self._present() & panel.keys.keys()) < needed:
            self._wait_until(
                lambda: len(self._present() & panel.keys.keys()) >= needed,
                lambda: f"The plan needs {needed} of its {len(panel.keys)} sites. Waiting for {self._absent(panel)}.",
            )
        return present

    def _refused(self, node: int, refusal: Refusal) -> None:
        self._resting.add(node)
        if (node, refusal) not in self._refusals:
            self._refusals.add((node, refusal))
            self._observer.site_refused(node, refusal.value)

    def _pause(self, seconds: float, reason: str) -> None:
        end = time.monotonic() + seconds
        self._wait_until(lambda: time.monotonic() >= end, lambda: reason)

    def _wait_until(self, ready: Callable[[], bool], reason: Callable[[], str]) -> None:
        remind_at = time.monotonic()
        while not ready():
            if time.monotonic() >= remind_at:
                self._observer.waiting(reason())
                remind_at = time.monotonic() + _REMINDER
            time.sleep(self._patience.poll)
