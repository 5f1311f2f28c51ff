"""Reading a table as people save them: any usual separator, title rows, blank rows, any letter case."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from inference.errors import Refused

MAX_TABLE_BYTES = 100 * 2**20
SEPARATORS = ",;\t|"
HEADER_WITHIN = 30  # lines


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]


def plain(word: str) -> str:
    """A name without the case, spaces and joiners that differ between typists. A sign stays: it may mean "not"."""
    return re.sub(r"[\s_\u200b\ufeff]+|(?<=\w)-(?=\w)", "", word.casefold())


def read_table(path: Path, required: Sequence[str], columns: Mapping[str, Sequence[str]]) -> list[Row]:
    """The rows under the header. `columns` gives each column that is wanted with the names that it may go by."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise Refused(f"{path.name} is larger than {MAX_TABLE_BYTES // 2**20} MB, the limit for a table.")
    text = charset_normalizer.from_path(path).best()
    if text is None:
        raise Refused(f"{path.name} is not text. Save the table as CSV.")
    lines = io.StringIO(str(text), newline=None).readlines()
    names = {plain(name): column for column, others in columns.items() for name in (column, *others)}
    try:
        for start, line in enumerate(lines[:HEADER_WITHIN]):
            for separator in SEPARATORS:
                header = [names.get(plain(cell)) for cell in next(csv.reader([line], delimiter=separator), [])]
                if set(required) <= set(header):
                    return _rows(path.name, lines, start + 1, separator, header)
    except csv.Error as error:
        raise Refused(f"{path.name} cannot be read as CSV: {error}. Look for a quote that is not closed.") from None
    raise Refused(f"{path.name} needs a header row with the columns {', '.join(required)}.")


def _rows(name: str, lines: list[str], start: int, separator: str, header: list[str | None]) -> list[Row]:
    if repeated := [column for column in header if column and header.count(column) > 1]:
        raise Refused(f"{name} has more than one column for “{repeated[0]}”. Keep one.")
    rows = []
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    for cells in reader:
        line = start + reader.line_num
        if any("\n" in cell and separator in cell for cell in cells):
            raise Refused(f"A quoted cell that ends on line {line} of {name} holds other rows. Close its quote.")
        if any(cell.strip() for cell in cells[len(header) :]):
            raise Refused(f"Line {line} of {name} has more cells than the header. Quote cells that hold a separator.")
        padded = cells + [""] * len(header)
        wanted = {column: cell.strip() for column, cell in zip(header, padded, strict=False) if column}
        if any(wanted.values()) and any(plain(cell) != column for column, cell in wanted.items()):
            rows.append(Row(line, wanted))
    return rows
