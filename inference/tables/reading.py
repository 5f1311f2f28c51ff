"""Reading a table as people save them: as a workbook or with any usual separator, with title rows and blank rows."""

import csv
import io
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import ParseError

import charset_normalizer

from inference.errors import Refused
from inference.limits import MAX_TABLE_BYTES, MAX_TABLE_CELLS, expansion_limit, in_words
from inference.tables.cells import plain

WORKBOOKS = {".xlsx", ".xlsm"}
_UNREAD = {".xls", ".ods"}
SUFFIXES = {".csv", ".tsv", *WORKBOOKS, *_UNREAD}
SEPARATORS = ",;\t| "  # FreeSurfer can write spaces
HEADER_WITHIN = 30  # lines

IsHeader = Callable[[Sequence[str]], bool]


@dataclass(frozen=True)
class Row:
    line: int
    cells: tuple[str, ...]  # as many as the header has


@dataclass(frozen=True)
class Table:
    name: str
    header: tuple[str, ...]
    rows: list[Row]

    def column(self, *names: str) -> int | None:
        """The position of the first of these columns that the table has."""
        header = [plain(cell) for cell in self.header]
        for name in map(plain, names):
            if header.count(name) > 1:
                raise Refused(f"{self.name} has more than one column “{self.header[header.index(name)]}”. Keep one.")
            if name in header:
                return header.index(name)
        return None


def read_table(path: Path, is_header: IsHeader) -> Table | None:
    """The rows under the first one that `is_header` accepts, or None if there is no such row."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise Refused(f"{path.name} is larger than {in_words(MAX_TABLE_BYTES)}, the limit for a table.")
    if path.suffix.lower() in _UNREAD:
        raise Refused(f"{path.name} is in a format that cannot be read. Save it as .xlsx or CSV.")
    if path.suffix.lower() in WORKBOOKS or zipfile.is_zipfile(path):
        return _workbook(path, is_header)
    lines = io.StringIO(read_text(path), newline=None).readlines()
    try:
        for separator in SEPARATORS:
            for start, line in enumerate(lines[:HEADER_WITHIN]):
                if is_header(header := _trimmed(next(csv.reader([line], delimiter=separator, skipinitialspace=True)))):
                    return _table(path.name, header, _text_rows(path.name, lines, start + 1, separator))
    except csv.Error as error:
        raise Refused(f"{path.name} cannot be read as CSV: {error}. Look for a quote that is not closed.") from None
    return None


def read_text(path: Path) -> str:
    guesses = charset_normalizer.from_path(path)
    # A few accented names among codes and numbers can look likelier in another encoding.
    if (text := next((one for one in guesses if one.encoding == "utf_8"), guesses.best())) is None:
        raise Refused(f"{path.name} is not text. Save the table as CSV or .xlsx.")
    return str(text).replace("\0", "")  # messages quote cells, and PostgreSQL stores no NUL


def _text_rows(name: str, lines: list[str], start: int, separator: str) -> Iterator[Row]:
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    for cells in reader:
        line = start + reader.line_num
        if any("\n" in cell and separator in cell for cell in cells):
            raise Refused(f"A quoted cell that ends on line {line} of {name} holds other rows. Close its quote.")
        yield Row(line, _trimmed(cells))


def _workbook(path: Path, is_header: IsHeader) -> Table | None:
    """The one sheet that has such a header."""
    import openpyxl  # slow to load, and most tables are text

    try:
        with zipfile.ZipFile(path) as packed:
            unpacked = sum(member.file_size for member in packed.infolist())
        if unpacked > min(10 * MAX_TABLE_BYTES, expansion_limit(path.stat().st_size)):
            raise Refused(f"{path.name} unpacks to too much data. Save the sheet as CSV.")
        found = {}
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles that it does not know
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs record them wrongly
                rows = _sheet_rows(path.name, sheet.iter_rows(values_only=True))
                if header := next((row.cells for row in islice(rows, HEADER_WITHIN) if is_header(row.cells)), None):
                    found[sheet.title] = _table(path.name, header, rows)
    except (zipfile.BadZipFile, ParseError, KeyError, ValueError, TypeError, IndexError, OSError):
        raise Refused(f"{path.name} is damaged, protected by a password, or not a workbook. Save it again.") from None
    if len(found) > 1:
        raise Refused(f"{path.name} has such a table on several sheets ({', '.join(found)}). Give each its own file.")
    return next(iter(found.values()), None)


def _sheet_rows(name: str, rows: Iterable[Sequence[object]]) -> Iterator[Row]:
    cells = 0
    for line, values in enumerate(rows, start=1):
        if (cells := cells + len(values)) > MAX_TABLE_CELLS:
            raise _too_many_cells(name)
        yield Row(line, _trimmed([_as_text(value) for value in values]))


def _as_text(value: object) -> str:
    if isinstance(value, date):
        return value.strftime("%Y-%m-%d")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def _trimmed(cells: Sequence[str]) -> tuple[str, ...]:
    trimmed = [cell.strip().strip("\ufeff\u200b\x1a") for cell in cells]
    while trimmed and not trimmed[-1]:
        trimmed.pop()
    return tuple(trimmed)


def _table(name: str, header: tuple[str, ...], rows: Iterable[Row]) -> Table:
    kept: list[Row] = []
    for row in rows:
        if len(row.cells) > len(header):
            raise Refused(
                f"Line {row.line} of {name} has more cells than the header. "
                "Name every column, and quote cells that hold a separator."
            )
        if len(kept) * len(header) > MAX_TABLE_CELLS:
            raise _too_many_cells(name)
        if row.cells and row.cells != header:
            kept.append(Row(row.line, row.cells + ("",) * (len(header) - len(row.cells))))
    if not kept:
        raise Refused(f"{name} has no rows under its header.")
    return Table(name, header, kept)


def _too_many_cells(name: str) -> Refused:
    return Refused(f"{name} has more than {MAX_TABLE_CELLS:,} cells. Remove the columns that are not needed.")
