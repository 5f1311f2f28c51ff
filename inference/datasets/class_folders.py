"""A folder for each class, perhaps under train and test, with a file or a folder for each study."""

from collections import defaultdict
from pathlib import Path

from inference.datasets.folder import Folder, is_paperwork, with_companion
from inference.datasets.labels import SPLITS, label_named, labels_in
from inference.datasets.listing import Entry, Listing
from inference.tables.cells import plain
from inference.tasks import Task


def list_class_folders(folder: Folder, task: Task) -> Listing | None:
    if not (classes := _classes(folder, task)):
        return None
    entries = {}
    for path in sorted([*folder.folders, *(file for file in folder.files if not is_paperwork(file))]):
        if path.parent in classes:
            above = path.parent.relative_to(folder.root).parts
            mark = next((SPLITS[plain(name)] for name in reversed(above) if plain(name) in SPLITS), None)
            paths = with_companion(path)
            entries[paths] = Entry(0, folder.name_of(path), paths, "", labels_in(path.parent.name, task), mark)
    meanings = ", ".join(sorted({f"{one.name} as {label_named(one.name, task)}" for one in classes}))
    skipped = folder.unmatched(entries.values(), f"It is in no folder that is named after a label of {task.name}.")
    return Listing(list(entries.values()), skipped, [f"Folders were read as classes: {meanings}."])


def _classes(folder: Folder, task: Task) -> set[Path]:
    """The highest level that names several labels. A folder above it, or a study below, may bear such a name too."""
    levels = defaultdict(set)
    for one in sorted(folder.folders, key=lambda path: len(path.parts)):
        if label_named(one.name, task):
            levels[len(one.parts)].add(one)
    several = (level for level in levels.values() if len({label_named(one.name, task) for one in level}) > 1)
    return next(several, None) or next(iter(levels.values()), set())
