"""Studies as CSV, for the site's export and for `wardround upload`. Needs no Django."""

import csv
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

from inference.evaluation.calibration import Answer
from inference.evaluation.tally import label_sets
from inference.results import NOTICE
from inference.tasks import TASKS

DETAILS = (
    "id",
    "created",
    "source",
    "reference",
    "patient_id",
    "patient_name",
    "age",
    "sex",
    "task",
    "status",
    "review",
)
OF_RESULT = ("verdict", "summary", "reason", "model")
_FORMULA_SIGNS = tuple(
    "=+-@\N{FULLWIDTH EQUALS SIGN}\N{FULLWIDTH PLUS SIGN}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH COMMERCIAL AT}"
)


def write_studies(file: TextIO, studies: Iterable[Mapping[str, Any]], tasks: Iterable[str]) -> None:
    """A row for each study, given as the API gives it, with a column for each score that these tasks have."""
    scores = list(dict.fromkeys(name for task in tasks for name in _score_names(task)))
    file.write("\N{BYTE ORDER MARK}")  # without it, Excel garbles every name that is not ASCII
    # With all text quoted, a program that splits at semicolons or tabs finds no formula inside a cell either.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([*DETAILS, *OF_RESULT, "label", "warnings", *scores, "notice"])
    for study in studies:
        result, label = study.get("result") or {}, study.get("label")
        cells = [*map(study.get, DETAILS), *map(result.get, OF_RESULT)]
        cells += ["|".join(label["names"]) if label else "", " ".join(result.get("warnings", ()))]
        writer.writerow(map(as_text, [*cells, *map(result.get("scores", {}).get, scores), NOTICE]))


def as_text(cell: object) -> object:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_SIGNS) else cell


def _score_names(task: str) -> tuple[str, ...]:
    """A model may give one score for several classes, such as `CDR 1 or CDR 2`."""
    names = tuple(Answer(labels=labels).name for labels in label_sets(TASKS[task]))
    return (*names, "gap") if TASKS[task].estimates_age else names
