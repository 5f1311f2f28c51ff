"""Which of the examined studies a dataset keeps, and in which split."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from inference.datasets import lookalikes
from inference.datasets.examining import Examined, Look
from inference.datasets.listing import Cause, Skipped
from inference.datasets.splits import Cluster, Newcomer, Place, assign, pseudonym
from inference.datasets.summary import Counted
from inference.examples import Example
from inference.scans import ScanKind


@dataclass(frozen=True, eq=False)
class History:
    """What the site has already."""

    places: Mapping[str, Place] = field(default_factory=dict)  # by pseudonym
    contents: frozenset[str] = frozenset()  # of the studies in the dataset that is being added to
    thumbnails: lookalikes.Thumbnails = field(default_factory=lambda: lookalikes.NO_THUMBNAILS)  # of all its datasets
    owners: Sequence[str] = ()  # each thumbnail's pseudonym


@dataclass(frozen=True, eq=False)
class Kept:
    look: Look
    patient: str  # their own pseudonym
    place: Place

    @property
    def example(self) -> Example:
        look, entry, place = self.look, self.look.entry, self.place
        return Example(
            look.prepared, place.group, entry.labels, place.split, entry.age, entry.sex, look.weighting, look.slices
        )


@dataclass(frozen=True)
class Selection:
    kept: list[Kept]
    skipped: list[Skipped]
    notes: list[str]
    near_duplicates: int  # kept studies that are altered copies of another kept one

    @property
    def unidentified(self) -> int:
        """How many of the studies have no patient id."""
        return sum(not one.look.entry.patient for one in self.kept)

    @property
    def counted(self) -> list[Counted]:
        return [(one.example, one.look.entry.measures) for one in self.kept]

    @property
    def why_empty(self) -> str:
        first = f" The first, {self.skipped[0].file}: {self.skipped[0].reason}" if self.skipped else ""
        return f"No study can be used.{first}"


def select(examined: Examined, secret: bytes, history: History) -> Selection:
    looks, skipped = _consistent(examined.looks, history)
    # A study with no id is known by its content, and so keeps its split under any name.
    newcomers = [Newcomer(pseudonym(look.entry.patient or look.content, secret), look.entry.mark) for look in looks]
    clusters = _clusters(looks, examined.kind, history)
    kept: dict[str, Kept] = {}
    # Copies are dropped last: they show that two ids are one person, and the one that is held out must be kept.
    for look, newcomer, place in zip(looks, newcomers, assign(newcomers, clusters, history.places), strict=True):
        if isinstance(place, str):
            skipped.append(look.entry.skipped(Cause.SPLIT, place))
        elif first := kept.get(look.content):
            skipped.append(look.entry.skipped(Cause.DUPLICATE, f"It is a copy of {first.look.entry.place}."))
        else:
            kept[look.content] = Kept(look, newcomer.patient, place)
    sizes = (len({looks[position].content for position in cluster.newcomers} & kept.keys()) for cluster in clusters)
    skipped = sorted(examined.skipped + skipped, key=lambda one: (not one.line, one.line))
    return Selection(list(kept.values()), skipped, examined.notes, sum(max(size - 1, 0) for size in sizes))


def _consistent(looks: list[Look], history: History) -> tuple[list[Look], list[Skipped]]:
    """Without those that the dataset has, and those whose copies contradict them."""
    meanings: defaultdict[str, dict[tuple[str, ...], Look]] = defaultdict(dict)
    for look in looks:
        meanings[look.content].setdefault(look.entry.labels, look)
    consistent, skipped = [], []
    for look in looks:
        if look.content in history.contents:
            skipped.append(look.entry.skipped(Cause.DUPLICATE, "The dataset has it already."))
        elif others := [one for labels, one in meanings[look.content].items() if labels != look.entry.labels]:
            skipped.append(
                look.entry.skipped(Cause.DUPLICATE, f"Its copy, {others[0].entry.place}, has another label.")
            )
        else:
            consistent.append(look)
    return consistent, skipped


def _clusters(looks: list[Look], kind: ScanKind, history: History) -> list[Cluster]:
    copies = defaultdict(list)
    for position, look in enumerate(looks):
        copies[look.content].append(position)
    distinct = list(copies.values())
    thumbnails = np.array([one for positions in distinct if (one := looks[positions[0]].thumbnail) is not None])
    alike = lookalikes.clusters(thumbnails, history.thumbnails, kind)
    clustered = {member for members in alike for member in members}
    alike += ([at] for at, positions in enumerate(distinct) if len(positions) > 1 and at not in clustered)
    return [
        Cluster(
            [position for member in members if member < len(distinct) for position in distinct[member]],
            [history.owners[member - len(distinct)] for member in members if member >= len(distinct)],
        )
        for members in alike
    ]
