"""A label table: which study is whose, and what it shows."""

from pathlib import Path

from inference.datasets.folder import Folder, with_companion
from inference.datasets.labels import PROBLEMS_SHOWN, Faults, label_columns
from inference.datasets.listing import Cause, Entry, Listing, Skipped
from inference.errors import Refused
from inference.tables.cells import PATIENT_COLUMNS, is_missing, patient_key, plain
from inference.tables.reading import SUFFIXES, Table, read_table
from inference.tasks import Task

FILE_COLUMNS = ("file", "filename", "file path", "path", "image index", "image path", "image name", "image")


def find_table(folder: Folder, task: Task) -> tuple[Path, Table] | None:
    """The label table that lies highest in the folder. One named labels comes first, and must be one."""
    tables = [file for file in folder.files if file.suffix.lower() in SUFFIXES]
    for depth in sorted({len(table.parts) for table in tables})[:2]:
        level = [table for table in tables if len(table.parts) == depth]
        named = [(path, read_label_table(path, task)) for path in level if path.stem.lower() == "labels"]
        found = named or [(path, table) for path in level if (table := _read(path, task))]
        if len(found) > 1:
            names = ", ".join(folder.name_of(path) for path, _ in found[:PROBLEMS_SHOWN])
            raise Refused(f"There are several label tables ({names}). Name one of them, and no other, labels.")
        if found:
            return found[0]
    return None


def read_label_table(path: Path, task: Task) -> Table:
    if (table := _read(path, task)) is None:
        raise Refused(f"{path.name} needs a header row with the columns file, patient and label.")
    return table


def list_table(table: Table, beside: Path, folder: Folder, task: Task) -> Listing:
    """`beside` is the folder that the table lies in."""
    file, patient, label = (table.column(*names) for names in (FILE_COLUMNS, PATIENT_COLUMNS, label_columns(task)))
    faults = Faults(table.name)
    entries: dict[tuple[Path, ...], Entry] = {}
    unlabeled, skipped = [], []
    for row in table.rows:
        name, id, said = ("" if at is None else row.cells[at] for at in (file, patient, label))
        try:
            path = folder.find(name, beside)
        except LookupError as reason:
            skipped.append(Skipped(row.line, name, Cause.UNMATCHED_ROW, str(reason) if name else "It names no file."))
            continue
        cells = dict(zip(table.header, row.cells, strict=True))
        entry = Entry(
            row.line,
            path.relative_to(beside if path.is_relative_to(beside) else folder.root).as_posix(),
            with_companion(path),
            id,
            (),
            cells=cells,
        )
        if is_missing(said) and plain(said) != "none":  # which may mean no finding, so the admin must say
            unlabeled.append(entry)
            continue
        entry = faults.described(entry, said, task)
        if (earlier := entries.setdefault(entry.paths, entry)) is entry:
            continue
        if (patient_key(earlier.patient), earlier.labels) == (patient_key(id), entry.labels):
            skipped.append(entry.skipped(Cause.DUPLICATE, f"It repeats line {earlier.line}."))
        else:
            faults.fatal.append(f"Line {row.line}: {entry.file} has another patient or label on line {earlier.line}.")
    notes = faults.notes()
    skipped += (entry.skipped(Cause.INELIGIBLE, "It has no label.") for entry in unlabeled)
    skipped += folder.unmatched([*entries.values(), *unlabeled], f"No row of {table.name} names it.")
    read = ", ".join(f"“{table.header[at]}”" for at in (file, patient, label) if at is not None)
    return Listing(list(entries.values()), skipped, [f"{table.name} was read by its columns {read}.", *notes])


def _read(path: Path, task: Task) -> Table | None:
    needed = [{plain(name) for name in names} for names in (FILE_COLUMNS, label_columns(task))]
    return read_table(path, lambda row: all(not names.isdisjoint(map(plain, row)) for names in needed))
