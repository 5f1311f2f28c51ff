"""Preparing every study that a label table lists."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from inference.cache import Cache
from inference.datasets.labels import Labeled, find_table, read_labels
from inference.datasets.splits import pseudonym, split_of
from inference.errors import Refused
from inference.examples import Example
from inference.limits import MAX_DATASET_BYTES, MAX_DATASET_FILES
from inference.pipeline import prepare_cached
from inference.reading import read_study, unpack_zip
from inference.tasks import Task


@dataclass(frozen=True)
class Skipped:
    line: int
    file: str
    reason: str


@dataclass(frozen=True)
class Imported:
    examples: list[Example]
    skipped: list[Skipped]
    classes: dict[str, int]  # studies by label


@contextmanager
def label_table(folder: Path) -> Iterator[Path]:
    """The table of a folder that holds it with its studies, or that holds one zip of them."""
    entries = list(folder.iterdir())
    if len(entries) != 1 or entries[0].suffix.lower() != ".zip":
        yield find_table(folder)
        return
    with tempfile.TemporaryDirectory() as unpacked:
        room = min(MAX_DATASET_BYTES, shutil.disk_usage(unpacked).free // 2)
        unpack_zip(entries[0], Path(unpacked), max_files=MAX_DATASET_FILES, max_bytes=room)
        yield find_table(Path(unpacked))


def import_table(
    table: Path, task: Task, cache: Cache, folder: Path, secret: bytes, progress: Callable[[int, int], None]
) -> Imported:
    """Prepare the table's studies into `folder`. Those that cannot be used are skipped, each with its reason."""
    rows = read_labels(table, task)
    held_out = {row.patient for row in rows if row.held_out}
    kept: dict[Path, Labeled] = {}
    skipped = []
    for done, row in enumerate(rows):
        progress(done, len(rows))
        try:
            if row.patient in held_out:
                raise Refused("The table keeps this patient for testing.")
            prepared = prepare_cached(read_study([table.parent / row.file], task.kind), task.kind, cache, folder)
            if kept.setdefault(prepared, row) is not row:
                raise Refused(f"It has the same pixels as the study on line {kept[prepared].line}.")
        except Refused as refusal:
            skipped.append(Skipped(row.line, row.file, str(refusal)))
    if not kept:
        raise Refused(f"No study can be used for {task.name}. The first, {skipped[0].file}: {skipped[0].reason}")
    examples = []
    for prepared, row in kept.items():
        patient = pseudonym(row.patient, secret)
        examples.append(Example(prepared, patient, row.labels, split_of(patient)))
    classes = Counter(label for row in kept.values() for label in row.labels or (task.normal,))
    return Imported(examples, skipped, dict(classes.most_common()))
