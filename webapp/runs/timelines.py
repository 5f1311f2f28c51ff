"""A round's requests as each site's lane of a timeline."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from statistics import median_low

from pydantic import TypeAdapter

from federation.checkins import RunStatus
from federation.questions import Topic
from federation.reports import Outcome, Turn
from webapp.runs.models import Place, Run, Timeline
from webapp.sites.models import Site

TOPICS: dict[str, str] = {
    Topic.SUMMARY: "Summary",
    Topic.COUNT: "Count",
    Topic.HEAD: "Head",
    Topic.UPDATE: "Training",
    Topic.VALIDATE: "Validation",
    Topic.TEST: "Test",
}

_TURNS = TypeAdapter(list[Turn])
_SLOW = 2, 5.0  # a straggler takes twice as long as the median site, and at least so many seconds longer
_GAP = 0.02  # of the round: a shorter wait between two steps of one sum is not drawn


@dataclass(frozen=True)
class Span:
    topic: str
    outcome: Outcome
    start: float  # seconds into the round
    seconds: float


@dataclass(frozen=True)
class Lane:
    site: int
    name: str
    seconds: float  # that the coordinator has waited for it
    straggler: bool
    deadline: datetime | None  # of the request that it has yet to answer
    spans: list[Span]


@dataclass(frozen=True)
class Lanes:
    round: int
    seconds: float
    lanes: list[Lane]


def lanes_of(run: Run, timelines: Iterable[Timeline]) -> list[Lanes]:
    sites = [part.site for part in run.participations.all() if part.place == Place.ROSTER]
    going = run.status == RunStatus.RUNNING and not run.dead
    return [_lanes(timeline, sites, live=going and timeline.round == run.round) for timeline in timelines]


def _lanes(timeline: Timeline, sites: Sequence[Site], live: bool) -> Lanes:
    """A pending request lasts until now if the round is `live`, and was cut short if not."""
    turns = _TURNS.validate_python(timeline.turns)
    deadlines = {turn.node: datetime.fromtimestamp(turn.until, UTC) for turn in turns if _is_pending(turn) and live}
    last = max((turn.asked if _is_pending(turn) else turn.until for turn in turns), default=0)
    ending = {"until": time.time()} if live else {"until": last, "outcome": Outcome.DROPPED}
    by_node = defaultdict(list)
    for turn in turns:
        by_node[turn.node].append(replace(turn, **ending) if _is_pending(turn) else turn)
    start = turns[0].asked if turns else 0
    seconds = max((own[-1].until for own in by_node.values()), default=0) - start
    busy = {node: sum(turn.until - turn.asked for turn in own) for node, own in by_node.items()}
    usual = median_low(busy.values() or [0])
    return Lanes(
        timeline.round,
        seconds,
        [
            Lane(
                site=site.pk,
                name=site.name,
                seconds=busy.get(site.node, 0),
                straggler=busy.get(site.node, 0) > max(usual * _SLOW[0], usual + _SLOW[1]),
                deadline=deadlines.get(site.node),
                spans=_spans(by_node[site.node], start, _GAP * seconds),
            )
            for site in sites
        ],
    )


def _is_pending(turn: Turn) -> bool:
    return turn.outcome is Outcome.PENDING


def _spans(turns: Sequence[Turn], start: float, gap: float) -> list[Span]:
    spans: list[Span] = []
    for turn in turns:
        span = Span(turn.topic, turn.outcome, turn.asked - start, turn.until - turn.asked)
        last = spans[-1] if spans else None
        if (
            last
            and (last.topic, last.outcome) == (span.topic, span.outcome)
            and span.start < last.start + last.seconds + gap
        ):
            spans[-1] = replace(last, seconds=span.start + span.seconds - last.start)
        else:
            spans.append(span)
    return spans
