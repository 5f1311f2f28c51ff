"""Telling which kind of source a dataset is."""

from pathlib import Path

from inference.datasets.bids import list_bids
from inference.datasets.class_folders import list_class_folders
from inference.datasets.cohorts import list_cohort
from inference.datasets.folder import Folder
from inference.datasets.label_table import find_table, list_table, read_label_table
from inference.datasets.listing import Listing
from inference.errors import Refused
from inference.scans import ScanKind
from inference.tables.reading import SUFFIXES
from inference.tasks import Task


def list_path(path: Path, task: Task) -> Listing:
    """What a table or a folder holds for a task."""
    if not path.exists():
        raise Refused(f"There is no file or folder at {path}.")
    if task.kind is ScanKind.MEASURES:
        return list_cohort(Folder(path).files if path.is_dir() else [path], task)
    folder = Folder(path if path.is_dir() else path.parent)
    if not path.is_dir() and path.name.lower() != "participants.tsv":
        return list_table(read_label_table(path, task), folder.root, folder, task)
    if found := find_table(folder, task):
        return list_table(found[1], found[0].parent, folder, task)
    if listing := list_bids(folder, task) or list_class_folders(folder, task):
        return listing
    tables = [file.name for file in folder.files if file.suffix.lower() in SUFFIXES]
    raise Refused(
        (f"{tables[0]} has no header row with the columns file and label. " if tables else "No labels were found. ")
        + "Add a table with the columns file, patient and label, or BIDS's participants.tsv, "
        + f"or put the studies in folders named {', '.join(task.labels)}."
    )
