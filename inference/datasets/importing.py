"""From a table or a folder to examples, in one step."""

from dataclasses import dataclass
from pathlib import Path

from inference.cache import Cache
from inference.datasets.examining import Progress, examine
from inference.datasets.labels import cell_under
from inference.datasets.listing import Skipped
from inference.datasets.selection import History, select
from inference.datasets.sources import list_path
from inference.datasets.summary import summarize
from inference.errors import Refused
from inference.examples import Example
from inference.pipeline import prepare_cached
from inference.tables.cells import plain
from inference.tasks import Task


@dataclass(frozen=True)
class Imported:
    examples: list[Example]
    cells: list[dict[str, str]]  # each example's row, by heading
    skipped: list[Skipped]
    notes: list[str]
    classes: dict[str, int]  # studies by label
    measures: tuple[str, ...]  # those that nine in ten of the people have

    def column(self, name: str) -> list[str]:
        """Each example's cell under this heading, whatever its letter case."""
        headings = dict.fromkeys(heading for row in self.cells for heading in row)
        if plain(name) not in map(plain, headings):
            raise Refused(f"The table has no column “{name}”. It has {', '.join(headings) or 'none'}.")
        return [cell_under(row, [name]) for row in self.cells]


def import_path(
    path: Path,
    task: Task,
    cache: Cache,
    folder: Path,
    secret: bytes,
    progress: Progress = lambda done, total: None,
    *,
    distinct_patients: bool = False,
) -> Imported:
    """Prepare the studies of a table or a folder into `folder`. Those that cannot be used are skipped with a reason.

    `distinct_patients` confirms that each study without a patient id is of a different person.
    """
    listing = list_path(path, task)
    examined = examine(listing, task, progress, lambda _, study: prepare_cached(study, task.kind, cache, folder))
    selection = select(examined, secret, History())
    if not selection.kept:
        raise Refused(selection.why_empty)
    if selection.unidentified and not distinct_patients:
        raise Refused(f"{selection.unidentified} studies have no patient id. Confirm that each is a different person.")
    summary = summarize(selection.counted, task)
    examples, cells = [one.example for one in selection.kept], [one.look.entry.cells for one in selection.kept]
    return Imported(examples, cells, selection.skipped, selection.notes, summary.classes, summary.measures)
