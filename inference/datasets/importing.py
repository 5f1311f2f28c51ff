"""Preparing every study that a label table lists."""

import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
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
    table: Path,
    task: Task,
    cache: Cache,
    folder: Path,
    secret: bytes,
    progress: Callable[[int, int], None],
    fatal: Mapping[int, str] = {},
) -> Imported:
    """Prepare the table's studies into `folder`. Those that cannot be used are skipped, each with its reason.

    `progress` is told the position of each row before it is read. `fatal` gives reasons not to read some at all.
    """
    rows = read_labels(table, task)
    held_out = {row.patient for row in rows if row.held_out}
    alike: defaultdict[Path, list[Labeled]] = defaultdict(list)
    reasons: dict[Labeled, str] = {}
    for position, row in enumerate(rows):
        progress(position, len(rows))
        if row.patient in held_out or position in fatal:
            reasons[row] = fatal.get(position, "The table keeps this patient for testing.")
            continue
        try:
            alike[prepare_cached(read_study([table.parent / row.file], task.kind), task.kind, cache, folder)].append(
                row
            )
        except Refused as refusal:
            reasons[row] = str(refusal)
    progress(len(rows), len(rows))

    examples = []
    for prepared, (first, *copies) in alike.items():
        reasons |= dict.fromkeys(copies, f"It has the same pixels as the study on line {first.line}.")
        if other := next((row for row in copies if row.labels != first.labels), None):
            reasons[first] = f"The same pixels have another label on line {other.line}."
        else:
            patient = pseudonym(first.patient, secret)
            examples.append(Example(prepared, patient, first.labels, split_of(patient)))
    skipped = [Skipped(row.line, row.file, reasons[row]) for row in rows if row in reasons]
    if not examples:
        raise Refused(f"No study can be used for {task.name}. The first, {skipped[0].file}: {skipped[0].reason}")
    classes = Counter(label for example in examples for label in example.labels or (task.normal,))
    return Imported(examples, skipped, dict(classes.most_common()))
