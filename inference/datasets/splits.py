"""Pseudonyms, and dividing patients between the splits so that nobody is in two and nobody moves."""

import hmac
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from scipy.cluster.hierarchy import DisjointSet

from inference.examples import Split

VALIDATION_SHARE = TEST_SHARE = 0.15

_DRAWN = 8  # digits of a pseudonym
_STRICTNESS = {None: 0, Split.TRAIN: 0, Split.VALIDATION: 1, Split.TEST: 2}
_OPEN_TO = {
    None: frozenset(Split),
    Split.TRAIN: frozenset({Split.TRAIN, Split.VALIDATION}),
    Split.VALIDATION: frozenset({Split.VALIDATION}),
    Split.TEST: frozenset({Split.TEST}),
}


@dataclass(frozen=True)
class Place:
    split: Split
    group: str  # the pseudonym that training sees. Patients whose images are near-duplicates share one.


@dataclass(frozen=True)
class Newcomer:
    """A study that is to be given a split."""

    patient: str  # a pseudonym
    mark: Split | None  # where its source puts it


@dataclass(frozen=True)
class Cluster:
    """Studies that are copies of each other."""

    newcomers: Sequence[int]  # by position
    known: Sequence[str] = ()  # the pseudonyms of patients who have a place, and an earlier study among them


def pseudonym(patient: str, secret: bytes) -> str:
    return hmac.new(secret, patient.encode(), "sha256").hexdigest()[:24]


def assign(newcomers: Sequence[Newcomer], clusters: Iterable[Cluster], known: Mapping[str, Place]) -> list[Place | str]:
    """For each newcomer its place, or the reason why it can have none. `known` has the places given before."""
    allowed = _allowed(newcomers, known)
    left_out = {
        position: f"It is marked {one.mark}, but this patient is in the {known[one.patient].split} split already."
        for position, one in enumerate(newcomers)
        if one.patient in known and _STRICTNESS[one.mark] > _STRICTNESS[known[one.patient].split]
    }
    groups = DisjointSet(allowed)
    for cluster in clusters:
        for patient in cluster.known:
            groups.add(patient)
            allowed.setdefault(patient, frozenset({known[patient].split}))
        patients = {position: newcomers[position].patient for position in cluster.newcomers if position not in left_out}
        if len({known[patient].split for patient in cluster.known}) > 1:
            left_out |= dict.fromkeys(patients, "It is a near-duplicate of earlier images in two different splits.")
        elif patients:
            # What is held out stays, so that a test set is the one that its source meant.
            anchor = max(
                cluster.known or patients.values(), key=lambda one: _STRICTNESS[_loosest(allowed[groups[one]])]
            )
            for position, patient in patients.items():
                if shared := allowed[groups[anchor]] & allowed[groups[patient]]:
                    groups.merge(anchor, patient)
                    allowed[groups[anchor]] = shared
                else:
                    there, here = (_loosest(allowed[groups[one]]) for one in (anchor, patient))
                    left_out[position] = (
                        f"It belongs in the {here} split, and has a near-duplicate in the {there} split."
                    )

    places: dict[str, Place] = {}
    for members in groups.subsets():
        earlier = [known[patient].group for patient in members if patient in known]
        name = min(earlier or members, key=lambda one: one[_DRAWN:])  # the least draw would favor one split
        place = Place(_draw(name, allowed[groups[next(iter(members))]]), name)
        places |= {patient: known.get(patient, place) for patient in members}
    return [left_out.get(position) or places[one.patient] for position, one in enumerate(newcomers)]


def _allowed(newcomers: Sequence[Newcomer], known: Mapping[str, Place]) -> dict[str, frozenset[Split]]:
    """A patient's strictest mark holds for all of their studies. Beside marked rows, a blank one is for training."""
    blank = Split.TRAIN if any(one.mark is Split.TEST for one in newcomers) else None
    allowed = {}
    for one in sorted(newcomers, key=lambda one: (_STRICTNESS[one.mark], one.mark is not None)):
        allowed[one.patient] = (
            frozenset({known[one.patient].split}) if one.patient in known else _OPEN_TO[one.mark or blank]
        )
    return allowed


def _loosest(splits: frozenset[Split]) -> Split:
    return min(splits, key=_STRICTNESS.__getitem__)


def _draw(name: str, allowed: frozenset[Split]) -> Split:
    """By the pseudonym alone, so that the same data is always divided in the same way."""
    draw = int(name[:_DRAWN], 16) / 16**_DRAWN
    drawn = Split.VALIDATION if draw < VALIDATION_SHARE else Split.TEST if draw >= 1 - TEST_SHARE else Split.TRAIN
    return drawn if drawn in allowed else _loosest(allowed)
