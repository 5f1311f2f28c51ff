"""The rows of one table of measures: whose each is, when it was taken, and its numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from inference.errors import Refused
from inference.measures.names import AGE, KNOWN, MMSE, MOCA, OF_THE_SCAN, SEX, canonical
from inference.measures.ranges import checked
from inference.tables import cells
from inference.tables.cells import AGE_COLUMNS, PATIENT_COLUMNS, SEX_COLUMNS, is_missing, plain, session_key
from inference.tables.dates import read_dates
from inference.tables.reading import Row, Table, read_table

DAYS_A_YEAR = 365.25

_PERSON = (*PATIENT_COLUMNS, "rid", "id")
_SCAN = ("file id", "mri id", "scan id", "image id", "fsid", "freesurfer id")
_VISIT = ("session", "session id", "ses", "visit", "visit id", "viscode", "event id", "timepoint")
_DATE = ("date", "visit date", "exam date", "scan date", "study date", "date of visit", "acq time", "infodt")
_SINCE = ("", "since baseline", "from baseline", "bl")
_ELAPSED = {  # by how many make a year
    DAYS_A_YEAR: ("mr delay", "day", "visit day", *(f"days {since}" for since in _SINCE)),
    12: ("month", "visit month", *(f"months {since}" for since in _SINCE)),
    1: ("year", "visit year", *(f"years {since}" for since in _SINCE)),
}
GROUP_COLUMNS = ("dx group", "diagnosis", "dx", "group", "research group")
_NOT_MEASURES = {
    plain(name)
    for names in (_PERSON, _SCAN, _VISIT, _DATE, *_ELAPSED.values(), GROUP_COLUMNS, ("site", "site id", "split", "x"))
    for name in names
}
_CORNER = re.compile(
    r"measure.(volume|mean)|[lr]h[._](aparc|ba_exvivo)[._].*"
)  # what FreeSurfer writes above the subjects
_SUMMARIES = {"total", "sum", "mean", "average", "median", "sd"}  # rows that people add below the subjects


@dataclass(frozen=True)
class Record:
    file: str
    line: int
    person: str  # as written, or ""
    scan: str = ""  # its own id, where the table has one
    when: dict[str, str] = field(default_factory=dict)  # its visit, date or time, for matching it in another table
    years: float | None = None  # since a moment that is the same for all of a person's rows
    measures: dict[str, float] = field(default_factory=dict)
    cells: dict[str, str] = field(default_factory=dict)  # all but the scan's measures, by heading
    problem: str = ""  # why it cannot be used

    @property
    def is_scored(self) -> bool:
        """Whether it is a visit with a time and a cognitive score."""
        return self.years is not None and (MOCA in self.measures or MMSE in self.measures)


def subject_of(text: str) -> tuple[str, dict[str, str]]:
    """The person and visit in a FreeSurfer subject, which may be a path, a BIDS session or a longitudinal run."""
    name = re.split(r"[/\\]", text.rstrip("/\\"))[-1].split(".long.")[0]
    if session := re.fullmatch(r"(sub-[^_]+)_(ses-[^_]+).*", name):
        return session[1], {"visit": session_key(session[2])}
    return name, {}


def read_records(path: Path) -> list[Record] | None:
    """None for a file that is no table of measures."""
    if (table := read_table(path, _is_header)) is None:
        return None
    table = _upright(table)
    corner = next((at for at, heading in enumerate(table.header) if _CORNER.fullmatch(heading.casefold())), None)
    person, scan, visit = table.column(*_PERSON), table.column(*_SCAN), table.column(*_VISIT)
    if person is None and scan is None and corner is None and not table.header[0]:  # row names from R or pandas
        corner = None if all(row.cells[0].isdecimal() for row in table.rows) else 0
    scan = corner if scan is None else scan
    mark = cells.decimal_mark(cell for row in table.rows for cell in row.cells)
    names = _measure_columns(table, corner)
    unit, years = _years(table, mark)
    records = []
    for row in table.rows:
        scan_id = "" if scan is None else row.cells[scan]
        owner, when = subject_of(scan_id) if person is None else (row.cells[person], {})
        if plain(owner) in _SUMMARIES:
            continue
        if visit is not None and row.cells[visit]:
            when["visit"] = session_key(row.cells[visit])
        if row.line in years:
            when[unit] = f"{years[row.line]:.4f}"
        measures, problem = read_measures([(name, row.cells[at]) for at, name in names.items()], mark)
        others = {
            head: cell for head, cell in zip(table.header, row.cells, strict=True) if canonical(head) not in OF_THE_SCAN
        }
        owner = "" if is_missing(owner) else owner
        records.append(
            Record(table.name, row.line, owner, scan_id, when, years.get(row.line), measures, others, problem)
        )
    return records


def read_measures(named: Sequence[tuple[str, str]], mark: str) -> tuple[dict[str, float], str]:
    """The values of cells under canonical names, and the first problem among them."""
    measures: dict[str, float] = {}
    problem = ""
    for name, cell in named:
        try:
            if (value := _value(name, cell, mark)) is not None:
                add_measure(measures, name, value)
        except ValueError as error:
            if name in KNOWN:  # any other column may hold notes among its numbers
                problem = problem or f"{name}: {error}"
    return measures, problem


def add_measure(measures: dict[str, float], name: str, value: float) -> None:
    """FreeSurfer repeats some totals in each of its tables, rounded differently."""
    if abs(measures.setdefault(name, value) - value) > 0.01 * abs(value):
        raise ValueError(f"It is given twice, as {measures[name]:,.7g} and as {value:,.7g}. Keep one.")


def _value(name: str, cell: str, mark: str) -> float | None:
    if name == AGE:
        return cells.age(cell)
    if name == SEX:
        return {"M": 1.0, "F": 0.0}.get(cells.sex(cell))
    return None if is_missing(cell) else checked(name, cells.number(cell, mark))


def _is_header(row: Sequence[str]) -> bool:
    roles = {plain(name) for name in (*_PERSON, *_SCAN, *AGE_COLUMNS, *SEX_COLUMNS)}
    known = sum(plain(cell) in roles or canonical(cell) in KNOWN for cell in row)
    return len(row) > 1 and (known > 1 or bool(_CORNER.fullmatch(row[0].casefold())) or _has_id(row))


def _has_id(row: Sequence[str]) -> bool:
    """Enough for a header, unless it is a title such as “Subject:, 12”."""
    return all(row) and plain(row[0]) in map(plain, (*_PERSON, *_SCAN))


def _upright(table: Table) -> Table:
    """FreeSurfer's --transpose, and a person's measures typed down the page, have the names in the first column."""
    if 2 * sum(canonical(row.cells[0]) in KNOWN for row in table.rows) <= len(table.rows):
        return table
    header, *rows = zip(table.header, *(row.cells for row in table.rows), strict=True)
    return Table(table.name, header, [Row(column, row) for column, row in enumerate(rows, start=2)])


def _measure_columns(table: Table, corner: int | None) -> dict[int, str]:
    typed = {table.column(*AGE_COLUMNS): AGE, table.column(*SEX_COLUMNS): SEX}
    return {
        at: name
        for at, heading in enumerate(table.header)
        if (name := typed.get(at) or canonical(heading)) and at != corner and plain(heading) not in _NOT_MEASURES
    }


def _years(table: Table, mark: str) -> tuple[str, dict[int, float]]:
    """What the table counts time from, and the time of each line that has one."""
    units = [(per_year, at) for per_year, names in _ELAPSED.items() if (at := table.column(*names)) is not None]
    if (dated := table.column(*_DATE)) is None and not units:
        return "", {}
    per_year, at = units[0] if dated is None else (DAYS_A_YEAR, dated)
    given = {row.line: row.cells[at] for row in table.rows if not is_missing(row.cells[at])}
    try:
        if dated is None:
            return "elapsed", {line: cells.number(cell, mark) / per_year for line, cell in given.items()}
        dates = read_dates(given.values())
        return "date", {line: dates[cell].toordinal() / per_year for line, cell in given.items()}
    except ValueError as error:
        raise Refused(f"{table.name}, column {table.header[at]}: {error}") from None
