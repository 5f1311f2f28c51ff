"""A label table: which study is whose, and what it shows."""

import re
from dataclasses import dataclass
from pathlib import Path

from inference.datasets.tables import Row, plain, read_table
from inference.errors import Refused
from inference.files import has_overlong_name, path_inside
from inference.tasks import Task

COLUMNS = {
    "file": ("filename", "path", "image", "image index"),
    "patient": ("patient id", "subject", "subject id"),
    "label": ("labels", "finding labels"),
    "split": (),
}
HELD_OUT = {
    **dict.fromkeys(["", "train", "training", "val", "valid", "validation"], False),
    **dict.fromkeys(["test", "testing", "holdout"], True),
}
PROBLEMS_SHOWN = 10


@dataclass(frozen=True)
class Labeled:
    line: int
    file: str  # relative to the table, with forward slashes
    patient: str
    labels: tuple[str, ...]
    held_out: bool  # marked `test`


def find_table(folder: Path) -> Path:
    """The table that lies highest in a dataset's folder, or among several there, the one named labels."""
    tables = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in {".csv", ".tsv"} and not path.name.startswith(".") and path.is_file()
    ]
    if not tables:
        raise Refused("There is no label table. Add a CSV file with the columns file, patient and label.")
    depth = min(len(path.parts) for path in tables)
    highest = sorted(path for path in tables if len(path.parts) == depth)
    chosen = [path for path in highest if path.stem.lower() == "labels"] or highest
    if len(chosen) > 1:
        names = ", ".join(str(path.relative_to(folder)) for path in chosen[:PROBLEMS_SHOWN])
        raise Refused(f"There are several tables ({names}). Name the label table, and no other, labels.csv.")
    return chosen[0]


def read_labels(table: Path, task: Task) -> list[Labeled]:
    """Every row of the table. If any is wrong, the table is refused with those rows named."""
    labeled: dict[str, Labeled] = {}
    problems = []
    for row in read_table(table, ("file", "patient", "label"), COLUMNS):
        try:
            entry = _labeled(row, table.parent, task)
            earlier = labeled.setdefault(entry.file, entry)
            if (earlier.patient, earlier.labels) != (entry.patient, entry.labels):
                raise Refused(f"{entry.file} has another patient or label on line {earlier.line}.")
        except Refused as problem:
            problems.append(f"Line {row.line}: {problem}")
    if problems:
        more = [f"And {len(problems) - PROBLEMS_SHOWN} more."] if len(problems) > PROBLEMS_SHOWN else []
        raise Refused("\n".join([f"{table.name} has rows to correct.", *problems[:PROBLEMS_SHOWN], *more]))
    if not labeled:
        raise Refused(f"{table.name} has no rows under its header.")
    return list(labeled.values())


def _labeled(row: Row, folder: Path, task: Task) -> Labeled:
    for column in ("file", "patient", "label"):
        if not row.cells[column]:
            raise Refused(f"The {column} is empty.")
    if not (file := path_inside(row.cells["file"])):
        raise Refused(f"{row.cells['file']} must be a path inside the table's folder.")
    if has_overlong_name(file) or not (folder / file).exists():
        raise Refused(f"{file.as_posix()} is not among the files.")
    # One person typed two ways must not land on both sides of a split.
    patient = " ".join(row.cells["patient"].casefold().split())
    if (held_out := HELD_OUT.get(plain(row.cells.get("split", "")))) is None:
        raise Refused(f"“{row.cells['split']}” is not a split. Use train or test.")
    return Labeled(row.line, file.as_posix(), patient, _labels(row.cells["label"], task), held_out)


def _labels(cell: str, task: Task) -> tuple[str, ...]:
    known = {plain(label): label for label in (*task.labels, task.normal)}
    words = [word for word in re.split("[|;,]", cell) if word.strip()] if task.multi_label else [cell]
    for word in words or [cell]:
        if plain(word) not in known:
            raise Refused(f"“{word.strip()}” is not a label of {task.name}. Use {', '.join(known.values())}.")
    found = {known[plain(word)] for word in words}
    if task.normal in found and len(found) > 1:
        raise Refused(f"“{task.normal}” stands beside a finding.")
    return tuple(label for label in task.labels if label in found)
