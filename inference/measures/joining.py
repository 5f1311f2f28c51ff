"""Joining tables on the subject: one of people or visits, and FreeSurfer's of volumes and thickness."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from inference.errors import Refused
from inference.limits import MAX_VISITS
from inference.measures.names import AGE, OF_THE_SCAN
from inference.measures.records import Record, add_measure, read_records
from inference.measures.stats import read_stats, stats_kind
from inference.tables.cells import patient_key
from inference.tables.reading import SUFFIXES

Sheet = list[Record]  # the rows of all files that have the same columns


class _Rank(NamedTuple):
    """A table of visits leads, and failing that, one of ages."""

    scored: bool
    aged: bool
    timed: bool


def read_sheets(paths: Iterable[Path], *, by_folder: bool) -> tuple[list[Sheet], list[Path]]:
    """The sheets, and the files that are no part of any. `by_folder` is as for `read_stats`."""
    sheets: defaultdict[object, Sheet] = defaultdict(list)
    unread = []
    for path in sorted(paths):
        if kind := stats_kind(path):
            sheets[kind].append(read_stats(path, by_folder=by_folder))
        elif path.suffix.lower() in {*SUFFIXES, ".txt", ".table"} and (records := read_records(path)):
            sheets[frozenset(name for record in records for name in (*record.measures, *record.cells))] += records
        else:
            unread.append(path)
    if not sheets:
        raise Refused(
            "No table of measures was found. Send a CSV, TSV or .xlsx table with a header row that names the subject, "
            "age, sex and FreeSurfer's measures, or FreeSurfer's own tables or .stats files."
        )
    return list(sheets.values()), unread


def join(sheets: list[Sheet]) -> tuple[list[Record], list[Record]]:
    """The leading sheet's rows with what the others add to them, and the others' rows that belong to none."""
    leading, *others = sorted(sheets, key=lambda sheet: (_rank(sheet), len(sheet)), reverse=True)
    rank = _rank(leading)
    unmatched = []
    for sheet in others:
        matches = _matches(leading, sheet)
        used = {position for found in matches for position in found}
        if not used and rank.aged and _rank(sheet) == rank:  # more people, with other columns
            leading = leading + sheet
            continue
        leading = [merged(one, [sheet[at] for at in found]) for one, found in zip(leading, matches, strict=True)]
        unmatched += [record for position, record in enumerate(sheet) if position not in used]
    return leading, unmatched


def _matches(records: Sheet, sheet: Sheet) -> list[list[int]]:
    """For each record, the positions of the sheet's rows that belong to it."""
    index: defaultdict[str, list[int]] = defaultdict(list)
    for position, record in enumerate(sheet):
        for id in _ids(record):
            index[id].append(position)
    matches = []
    for record in records:
        found = next((index[id] for id in _ids(record) if id in index), [])  # by the scan's id before its owner's
        if len(found) > MAX_VISITS:
            raise Refused(f"{sheet[found[0]].file} has more than {MAX_VISITS} rows of one subject. Check its ids.")
        matches.append([position for position in found if _same_visit(record, sheet[position])])
    return matches


def merged(record: Record, others: Iterable[Record]) -> Record:
    """Where two tables give an age or a score, the leading one is of this visit, and is kept."""
    for other in others:
        measures = dict(record.measures)
        problem = record.problem or (other.problem and f"{other.file}: {other.problem}")
        for name, value in other.measures.items():
            try:
                if name in OF_THE_SCAN or name not in measures:
                    add_measure(measures, name, value)
            except ValueError as error:
                problem = problem or f"{name} in {other.file}: {error} Or give each visit's scan an id in both tables."
        record = replace(
            record,
            person=record.person or other.person,
            measures=measures,
            cells=other.cells | record.cells,
            problem=problem,
        )
    return record


def _rank(sheet: Sheet) -> _Rank:
    scored = any(record.is_scored for record in sheet)
    aged = any(AGE in record.measures for record in sheet)
    return _Rank(scored, aged, any(record.when for record in sheet))


def _ids(record: Record) -> list[str]:
    return [key for key in dict.fromkeys(map(patient_key, (record.scan, record.person))) if key]


def _same_visit(one: Record, other: Record) -> bool:
    """A row with no time is of the person. Times that cannot be compared do not match: the other's may be later."""
    if len(_ids(one)) == len(_ids(other)) == 2:  # both name the scan
        return _ids(one)[0] == _ids(other)[0]
    if not one.when or not other.when:
        return True
    shared = [kind for kind in ("visit", "date", "elapsed") if kind in one.when and kind in other.when]
    return bool(shared) and one.when[shared[0]] == other.when[shared[0]]
