"""Dealing patients, never studies, to simulated sites. The same seed gives the same sites."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from natsort import natsorted

from federation.plans import MINIMUM_PATIENTS
from inference.errors import Refused
from inference.examples import Example, Split
from inference.tables.cells import is_missing, plain
from inference.tasks import Task

Patient = list[Example]  # one person's studies
Sites = dict[str, list[Example]]  # by name

OWN_SHARE = 0.8  # under label skew, of a site's patients that have its class
LARGEST_TO_SMALLEST = 8  # under quantity skew


def by_patient(examples: Iterable[Example]) -> list[Patient]:
    patients = defaultdict(list)
    for example in examples:
        patients[example.patient].append(example)
    return list(patients.values())


def studies_of(patients: Iterable[list[Example]]) -> list[Example]:
    """Of patients or of sites."""
    return [example for patient in patients for example in patient]


def count_patients(examples: Iterable[Example], split: Split | None = None) -> int:
    return len({example.patient for example in examples if split in (None, example.split)})


def shuffled(patients: Sequence[Patient], seed: int) -> list[Patient]:
    """In an order that depends on the seed and the pseudonyms, and not on the order of a table's rows."""
    ordered = sorted(patients, key=lambda patient: patient[0].patient)
    return [ordered[at] for at in np.random.default_rng(seed).permutation(len(ordered))]


def classes_of(task: Task, patients: Sequence[Patient], bands: int) -> list[str]:
    """One class a patient: their commonest label, their rarest finding, or one of so many equally full age bands."""
    if task.estimates_age:
        ranks = np.argsort(np.argsort([patient[0].age or 0 for patient in patients], kind="stable"))
        return [f"{band:04}" for band in ranks * bands // max(len(patients), 1)]
    labels = [Counter(label for study in patient for label in study.labels) for patient in patients]
    if not task.multi_label:
        return [max(sorted(own), key=own.__getitem__) for own in labels]
    frequency = Counter(label for own in labels for label in own)
    return [min(sorted(own), key=frequency.__getitem__, default=task.normal) for own in labels]


def deal(task: Task, examples: Sequence[Example], split: str, sites: int, seed: int = 0) -> Sites:
    """`split` is one of `SPLITS`. Every example keeps its own split, and each site gets its part of all three."""
    patients = sorted(shuffled(by_patient(examples), seed), key=lambda patient: patient[0].split)
    return {f"Site {at}": studies_of(hand) for at, hand in enumerate(SPLITS[split](task, patients, sites), 1)}


def deal_by(examples: Sequence[Example], cells: Sequence[str]) -> Sites:
    """To the site that each example's cell names; a patient seen at several goes to the commonest, with all studies."""
    spellings: dict[str, str] = {}
    seen_at: dict[str, Counter[str]] = defaultdict(Counter)
    for example, cell in zip(examples, cells, strict=True):
        if not is_missing(cell):
            seen_at[example.patient][spellings.setdefault(plain(cell), cell)] += 1
    if nowhere := count_patients(examples) - len(seen_at):
        raise Refused(f"The column names no site for {nowhere} of the patients. Fill it in, or remove their rows.")
    sites: Sites = {name: [] for name in natsorted(spellings.values())}
    for patient in by_patient(examples):
        sites[seen_at[patient[0].patient].most_common(1)[0][0]] += patient
    return sites


def eligible(sites: Mapping[str, list[Example]]) -> tuple[Sites, Sites]:
    """The sites that have enough patients to take part, and those that are left out."""
    kept = {name: own for name, own in sites.items() if count_patients(own) >= MINIMUM_PATIENTS}
    return kept, {name: own for name, own in sites.items() if name not in kept}


def _spread(patients: Sequence[Patient], shares: Sequence[float]) -> list[list[Patient]]:
    """In these proportions, and evenly along the list."""
    counts = np.diff(np.rint(np.cumsum([0, *shares]) / sum(shares) * len(patients))).astype(int)
    turns = sorted(((turn + 0.5) / count, hand) for hand, count in enumerate(counts) for turn in range(count))
    hands: list[list[Patient]] = [[] for _ in shares]
    for patient, (_, hand) in zip(patients, turns, strict=True):
        hands[hand].append(patient)
    return hands


def _evenly(task: Task, patients: Sequence[Patient], sites: int) -> list[list[Patient]]:
    return _spread(patients, [1] * sites)


def _by_quantity(task: Task, patients: Sequence[Patient], sites: int) -> list[list[Patient]]:
    return _spread(patients, np.geomspace(LARGEST_TO_SMALLEST, 1, sites).tolist())


def _by_label(task: Task, patients: Sequence[Patient], sites: int) -> list[list[Patient]]:
    """With more classes than sites a site has several of its own, and with fewer the large classes have more sites."""
    classes = classes_of(task, patients, sites)
    sizes = Counter(classes)
    totals = [0] * max(min(sites, sum(size >= 2 * MINIMUM_PATIENTS for size in sizes.values())), 1)
    home = {}
    for name, size in sorted(sizes.items(), key=lambda one: (-one[1], one[0])):
        home[name] = totals.index(min(totals))
        totals[home[name]] += size
    pools: list[list[Patient]] = [[] for _ in totals]
    for at, shares in enumerate(_exchange(totals)):
        own = [patient for patient, name in zip(patients, classes, strict=True) if home[name] == at]
        for pool, hand in zip(pools, _spread(own, shares), strict=True):
            pool += hand
    parts = [1] * len(pools)
    for _ in range(sites - len(pools)):
        parts[max(range(len(pools)), key=lambda at: len(pools[at]) / (parts[at] + 1))] += 1
    return [hand for pool, count in zip(pools, parts, strict=True) for hand in _evenly(task, pool, count)]


def _exchange(totals: Sequence[int]) -> list[list[float]]:
    """How many of each class go to each class's site, for `OWN_SHARE` at each. No class gives up more than half."""
    if len(totals) == 1:
        return [[1]]
    sizes = np.array(totals, dtype=float)
    guests = sizes[:, None] * (1 - np.eye(len(sizes)))
    guests *= (1 / OWN_SHARE - 1) / guests.sum(axis=0)  # for each patient who stays at that site
    staying = sizes
    for _ in range(20):
        moving = guests * staying
        moving *= np.minimum(1, sizes / 2 / moving.sum(axis=1))[:, None]
        staying = sizes - moving.sum(axis=1)
    return (moving + np.diag(staying)).tolist()


SPLITS: dict[str, Callable[[Task, Sequence[Patient], int], list[list[Patient]]]] = {
    "iid": _evenly,
    "label-skew": _by_label,
    "quantity-skew": _by_quantity,
}
