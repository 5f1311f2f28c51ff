"""What a coordinator can know of a run before planning it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from federation.checkins import COUNT_STEP, Headcount
from federation.hours import shared_minutes
from federation.plans import Panel
from webapp.runs import planning
from webapp.sites.models import Site


@dataclass(frozen=True)
class Range:
    """Sites count in tens, rounded down."""

    at_least: int
    at_most: int

    def __str__(self) -> str:
        return f"{self.at_least:,} to {self.at_most:,}" if self.at_least else f"fewer than {self.at_most + 1:,}"


@dataclass(frozen=True)
class Forecast:
    trainers: int
    threshold: int
    dropouts: int  # how many of the training sites a round can do without
    hours_with_quorum: float  # a day
    hours_with_all: float
    sharing: int  # training sites that share their counts
    without_data: list[str]  # those of them that have no dataset to offer
    patients: Range | None
    classes: dict[str, Range]


def forecast(task: str, sites: Sequence[Site] | None = None, evaluators: Sequence[Site] = ()) -> Forecast:
    trainers = planning.trainers(sites, evaluators)
    threshold = Panel(keys={site.node: site.key for site in trainers}).threshold
    hours = [site.hours for site in trainers]
    sharing = {site: site.headcounts for site in trainers if site.headcounts is not None}
    counts = [Headcount.model_validate(own[task]) for own in sharing.values() if task in own]
    by_class: Counter[str] = Counter()
    for count in counts:
        by_class.update(count.classes)

    def within(rounded: int) -> Range:
        return Range(rounded, rounded + len(counts) * (COUNT_STEP - 1))

    return Forecast(
        trainers=len(trainers),
        threshold=threshold,
        dropouts=len(trainers) - threshold,
        hours_with_quorum=shared_minutes(hours, threshold) / 60,
        hours_with_all=shared_minutes(hours, len(trainers)) / 60,
        sharing=len(sharing),
        without_data=[site.name for site, own in sharing.items() if task not in own],
        patients=within(sum(count.patients for count in counts)) if counts else None,
        classes={label: within(count) for label, count in by_class.items()},
    )
