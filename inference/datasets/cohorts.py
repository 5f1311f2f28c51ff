"""The people whom a table task learns from: controls for an age, and those who were followed up for a decline."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import linear_regression

from inference.datasets.labels import Faults, cell_under, mark_in
from inference.datasets.listing import Cause, Entry, Listing, Skipped
from inference.errors import Refused
from inference.measures.joining import join, read_sheets
from inference.measures.names import AGE, KNOWN, MMSE, MOCA, SEX
from inference.measures.records import DAYS_A_YEAR, GROUP_COLUMNS, Record
from inference.tables.cells import SEX_COLUMNS, is_missing, patient_key, plain
from inference.tables.reading import SUFFIXES
from inference.tasks import Task

HORIZON_YEARS = 5
LEAST_FOLLOW_UP_DAYS = 180  # over less, a point lost by chance is already a steep slope
POINTS_A_YEAR = 1

_CONTROLS = re.compile(
    r"(healthy|normal)?controls?|healthy|(cognitively)?normal|nondemented|ctrl|ctl|con|hc|cn|nc|cu|td"
)
_ABIDE_GROUP, _ABIDE_CONTROL = "dx group", "2"
# A summary of the later visits is often copied into every row.
_HINDSIGHT = re.compile(
    r"change|slope|rate|delta|diff|declin|conver|progress|outcome|label|follow|final|last|latest|future|next|visits|death"
    r"|(^|_)(fu\d*|[mvy]\d+|\d+_?(m|mo|months?|y|yrs?|years?))($|_)|(moca|mmse|cdr)_?\d"
)


def list_cohort(files: Sequence[Path], task: Task) -> Listing:
    sheets, unread = read_sheets(files, by_folder=True)
    records, unmatched = join(sheets)
    found = list(_controls(records) if task.estimates_age else _followed_up(records, task))
    skipped = [one for one in found if isinstance(one, Skipped)]
    skipped += (_skip(one, Cause.UNMATCHED_ROW, f"It matches no row of {records[0].file}.") for one in unmatched)
    skipped += (
        Skipped(0, file.name, Cause.UNMATCHED_FILE, "It has no header row that names a subject or measures.")
        for file in unread
        if file.suffix.lower() in SUFFIXES
    )
    notes = []
    if any(cell_under(record.cells, SEX_COLUMNS).isdecimal() for record in records):
        notes.append("Sex is given as a number. 1 was read as male, and 0 or 2 as female.")
    entries, faults = [], Faults(records[0].file)
    for entry in (one for one in found if isinstance(one, Entry)):
        try:
            entries.append(replace(entry, mark=mark_in(entry.cells)))
        except ValueError as error:
            faults.fatal.append(f"Line {entry.line}: {error}")
    return Listing(entries, skipped, notes + faults.notes())


def _controls(records: list[Record]) -> Iterator[Entry | Skipped]:
    grouped = any(cell_under(record.cells, GROUP_COLUMNS) for record in records)
    for record in records:
        if unusable := _unusable(record):
            yield unusable
        elif grouped and not _is_control(record):
            group = cell_under(record.cells, GROUP_COLUMNS)
            reason = "Its group is not given." if is_missing(group) else f"Its group, “{group}”, is not the controls."
            yield _skip(record, Cause.INELIGIBLE, f"{reason} Age is learned from controls alone.")
        else:
            yield _entry(record, ())


def _is_control(record: Record) -> bool:
    group = plain(cell_under(record.cells, GROUP_COLUMNS))
    number = re.fullmatch(r"(\d+)([.,]0+)?", group)
    if number and not cell_under(record.cells, [_ABIDE_GROUP]):
        raise Refused(f"{record.file} gives the groups as numbers, which do not say who is a control. Write “control”.")
    return number[1] == _ABIDE_CONTROL if number else bool(_CONTROLS.fullmatch(group))


def _followed_up(records: list[Record], task: Task) -> Iterator[Entry | Skipped]:
    if not any(record.person and record.is_scored for record in records):
        raise Refused(
            f"{task.name} needs a table with a row for each visit, and columns for the subject, "
            "the time (date, days, months or years) and the score (MoCA or MMSE)."
        )
    people = defaultdict(list)
    for record in records:
        if not record.person or record.years is None:
            yield _skip(record, Cause.INELIGIBLE, "The visit has no subject or no time.")
        else:
            people[patient_key(record.person)].append(record)
    for visits in people.values():
        yield _course(sorted(visits, key=lambda visit: visit.years or 0), task)


def _course(visits: list[Record], task: Task) -> Entry | Skipped:
    """The person's first visit, labeled by the least-squares slope of one test's scores in the years after it."""
    baseline = visits[0]
    if unusable := _unusable(baseline):
        return unusable
    # A later visit's scan is not used, so only a fault in its score matters.
    if wrong := next((visit for visit in visits if visit.problem.startswith((MOCA, MMSE))), None):
        return _skip(wrong, Cause.UNREADABLE, wrong.problem)
    timed = [((visit.years or 0) - (baseline.years or 0), visit.measures) for visit in visits]
    courses = [
        sorted(
            {(years, measures[test]) for years, measures in timed if test in measures and years <= HORIZON_YEARS + 1e-3}
        )
        for test in (MOCA, MMSE)
    ]
    followed = [one for one in courses if one and (one[-1][0] - one[0][0]) * DAYS_A_YEAR > LEAST_FOLLOW_UP_DAYS - 0.5]
    if not followed:
        span = f"{LEAST_FOLLOW_UP_DAYS} days apart, within {HORIZON_YEARS} years of the first visit"
        return _skip(baseline, Cause.INELIGIBLE, f"It has no follow-up: no two scores of one test are {span}.")
    years, scores = zip(*max(followed, key=len), strict=True)
    # A calendar year is a few hours longer or shorter than the mean one, which must not decide the label.
    declines = -linear_regression(years, scores).slope >= POINTS_A_YEAR * 0.997
    measures = {
        name: value for name, value in baseline.measures.items() if name in KNOWN or not _HINDSIGHT.search(name)
    }
    label = next(label for label in task.labels if (label != task.normal) == declines)
    return _entry(replace(baseline, measures=measures), (label,))


def _unusable(record: Record) -> Skipped | None:
    if record.problem:
        return _skip(record, Cause.UNREADABLE, record.problem)
    if not (record.measures.keys() & KNOWN) - {AGE, SEX}:
        return _skip(record, Cause.UNMATCHED_ROW, "No table has measures for it.")
    return None


def _entry(record: Record, labels: tuple[str, ...]) -> Entry:
    return Entry(record.line, _name(record), (), record.person, labels, cells=record.cells, measures=record.measures)


def _skip(record: Record, cause: Cause, reason: str) -> Skipped:
    return Skipped(record.line, _name(record), cause, reason)


def _name(record: Record) -> str:
    return f"{record.file}: {id}" if record.line and (id := record.scan or record.person) else record.file
