"""A column of dates, in whichever order it gives day and month."""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta

from dateutil import parser

_NUMERIC = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2\d{2,4}\b")
_SPREADSHEET_EPOCH = date(1899, 12, 30)
# A date that lacks its day, as PPMI's do, is taken at mid-month. One that lacks its year is refused.
_LACKING = datetime(4, 7, 15)  # noqa: DTZ001


def read_dates(cells: Iterable[str]) -> dict[str, date]:
    """Each cell's date. Raises a ValueError that names a cell which is no date, or which could be two."""
    distinct = list(dict.fromkeys(cells))
    numeric = [match for cell in distinct if (match := _NUMERIC.match(cell))]
    day_first = [match[0] for match in numeric if int(match[1]) > 12 or match[2] == "."]
    month_first = [match[0] for match in numeric if int(match[3]) > 12]
    if day_first and month_first:
        raise ValueError(f"“{day_first[0]}” has the day first and “{month_first[0]}” the month. Write YYYY-MM-DD.")
    if not day_first and not month_first and (open := [match[0] for match in numeric if match[1] != match[3]]):
        raise ValueError(f"“{open[0]}” could have the day or the month first. Write dates as YYYY-MM-DD.")
    return {cell: _date(cell, day_first=bool(day_first and _NUMERIC.match(cell))) for cell in distinct}


def _date(cell: str, *, day_first: bool) -> date:
    if serial := re.fullmatch(r"(\d{5})([.,]\d+)?", cell):
        return _SPREADSHEET_EPOCH + timedelta(int(serial[1]))
    try:
        found = parser.parse(cell, default=_LACKING, dayfirst=day_first, ignoretz=True).date()
        if found.year > 1900:
            return found
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"“{cell}” is not a date. Write dates as YYYY-MM-DD.")
