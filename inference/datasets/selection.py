"""Which of the examined studies a dataset keeps, and in which split."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from inference.datasets.examining import Examined, Look
from inference.datasets.listing import Cause, Skipped
from inference.datasets.splits import Newcomer, Place, assign, pseudonym
from inference.examples import Example


@dataclass(frozen=True, eq=False)
class History:
    """What the site has already."""

    places: Mapping[str, Place] = field(default_factory=dict)  # by pseudonym
    contents: frozenset[str] = frozenset()  # of the studies in the dataset that is being added to


@dataclass(frozen=True, eq=False)
class Kept:
    look: Look
    patient: str  # their own pseudonym
    place: Place

    @property
    def example(self) -> Example:
        look, entry = self.look, self.look.entry
        if look.prepared is None:
            raise ValueError("A preview has no examples.")
        return Example(
            look.prepared,
            self.place.group,
            entry.labels,
            self.place.split,
            entry.age,
            entry.sex,
            look.weighting,
            look.slices,
        )


@dataclass(frozen=True)
class Selection:
    kept: list[Kept]
    skipped: list[Skipped]
    notes: list[str]

    @property
    def unidentified(self) -> int:
        """How many of the studies have no patient id."""
        return sum(not one.look.entry.patient for one in self.kept)


def select(examined: Examined, secret: bytes, history: History) -> Selection:
    looks, copies = _distinct(examined.looks, history)
    # A study with no id is known by its content, and so keeps its split under any name.
    newcomers = [Newcomer(pseudonym(look.entry.patient or look.content, secret), look.entry.mark) for look in looks]
    kept, skipped = [], examined.skipped + copies
    for look, newcomer, place in zip(looks, newcomers, assign(newcomers, [], history.places), strict=True):
        if isinstance(place, str):
            skipped.append(look.entry.skipped(Cause.SPLIT, place))
        else:
            kept.append(Kept(look, newcomer.patient, place))
    return Selection(kept, sorted(skipped, key=lambda one: (not one.line, one.line)), examined.notes)


def _distinct(looks: list[Look], history: History) -> tuple[list[Look], list[Skipped]]:
    alike = defaultdict(list)
    for look in looks:
        alike[look.content].append(look)
    distinct, skipped = [], []
    for content, (first, *copies) in alike.items():
        skipped += (one.entry.skipped(Cause.DUPLICATE, f"It is a copy of {first.entry.place}.") for one in copies)
        if content in history.contents:
            skipped.append(first.entry.skipped(Cause.DUPLICATE, "The dataset has it already."))
        elif other := next((one for one in copies if one.entry.labels != first.entry.labels), None):
            skipped.append(first.entry.skipped(Cause.DUPLICATE, f"Its copy, {other.entry.place}, has another label."))
        else:
            distinct.append(first)
    return distinct, skipped
