"""What a cell means: a name, a number, an id, an age or a sex."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

MAX_AGE = 120

PATIENT_COLUMNS = (
    "patient", "patient id", "participant id", "participant", "subject", "subject id", "sub id", "subj id", "ptid",
    "patno", "mrn",
)  # fmt: skip
AGE_COLUMNS = ("age", "patient age", "age at scan", "age at visit", "age (years)", "age years")
SEX_COLUMNS = ("sex", "gender", "patient sex", "patient gender", "m/f", "ptgender")

_MISSING = {"", "na", "n/a", "n.a.", "nan", "null", "none", "-", "--", "\u2013", "\u2014", ".", "?", "unknown"}
_SPREADSHEET_ERRORS = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
_PLACEHOLDER = re.compile(r"0+|x{3,}|\*+|anon(ym(e|ous|i[sz]ed)?)?|deidentified|removed|redacted|noid|patient(id)?")
_UNITS_A_YEAR = {"": 1, "y": 1, "m": 12, "w": 52.18, "d": 365.25}
_SEXES = {
    **dict.fromkeys(["m", "male", "man", "1"], "M"),
    **dict.fromkeys(["f", "w", "female", "woman", "0", "2"], "F"),
    **dict.fromkeys(["o", "other", "u", "x", "d", "diverse", "9"], ""),
}
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234 is a thousand to some and one to others
_WITH_MARK = {
    mark: re.compile(rf"[+-]?(\d+|[1-9]\d{{0,2}}([{group} ']\d{{3}})+|(?=[{mark}]\d))([{mark}]\d*)?([eE][+-]?\d+)?")
    for mark, group in (".,", ",.")
}


@lru_cache(4096)
def plain(word: str) -> str:
    """A name without the case, spaces and joiners that differ between typists. A sign stays: it may mean "not"."""
    return re.sub(
        r"[\s_\u200b\ufeff]+|(?<=\w)[-\u2010-\u2013](?=\w)", "", unicodedata.normalize("NFKC", word).casefold()
    )


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING or cell in _SPREADSHEET_ERRORS


def real_id(id: str) -> str:
    """Blank in place of an id that an anonymizer gives to everybody."""
    return "" if is_missing(id) or _PLACEHOLDER.fullmatch(plain(id)) else id


def patient_key(id: str) -> str:
    """One person typed two ways must not land on both sides of a split. A spreadsheet drops leading zeros."""
    key = "" if is_missing(id) else " ".join(unicodedata.normalize("NFKC", id).casefold().split()).removeprefix("sub-")
    return whole[1] if (whole := re.fullmatch(r"0*(\d+)(\.0)?", key)) else key


def session_key(id: str) -> str:
    return patient_key(id.casefold().removeprefix("ses-"))


def decimal_mark(cells: Iterable[str]) -> str:
    """The mark that a table's numbers show it to use, or "" if they show none or both."""
    shown = set()
    for cell in cells:
        marks = (
            [mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(cell)]
            if "." in cell or "," in cell
            else []
        )
        if len(marks) == 1:
            shown.add(marks[0])
    return shown.pop() if len(shown) == 1 else ""


def number(cell: str, mark: str = "") -> float:
    """Raises a ValueError that says what is wrong. `mark` settles what 1,234 and 1.234 mean."""
    text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("\u2212", "-").replace("\u2019", "'")
    if not mark and (either := _EITHER.fullmatch(text)) and either[1] == ",":
        raise ValueError(
            f"“{cell}” could be {text.replace(',', '.')} or {text.replace(',', '')}. Write it as one of those."
        )
    for decimal, group in (",.", ".,") if mark == "," else (".,", ",."):
        if _WITH_MARK[decimal].fullmatch(text):
            value = float(text.replace(group, "").replace(" ", "").replace("'", "").replace(",", "."))
            if math.isfinite(value):
                return value
    raise ValueError(f"“{cell}” is not a number.")


def age(cell: str) -> float | None:
    """Years, from 58, 58,5, 58 years or DICOM's 058Y and 018M. Raises a ValueError for what is no age."""
    if is_missing(cell):
        return None
    match = re.fullmatch(
        r"(\d+(?:[.,]\d*)?(?:e[+-]?\d+)?)\+?(?:(y)(?:ears?|rs?)?|(m)(?:onths?)?|(w)|(d)(?:ays?)?)?", plain(cell)
    )
    if match and "-" not in cell.lower().replace("e-", ""):  # 60-65 is a range
        years = float(match[1].replace(",", ".")) / _UNITS_A_YEAR["".join(filter(None, match.groups()[1:]))]
        if 0 < years <= MAX_AGE:
            return years
    raise ValueError(f"“{cell}” is not an age in years.")


def sex(cell: str) -> str:
    """F, M, or "" if unknown. Tables that number the sexes agree on 1 for male, and give 0 or 2 for female."""
    if is_missing(cell):
        return ""
    if (found := _SEXES.get(re.sub(r"[.,]0+$", "", plain(cell)))) is None:
        raise ValueError(f"“{cell}” is not a sex. Write F or M.")
    return found
