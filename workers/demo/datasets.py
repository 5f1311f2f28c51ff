"""Each demo hospital's datasets: its own patients of the real sets, or phantoms."""

import csv
import io
import random
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from federation.plans import MINIMUM_PATIENTS
from inference.datasets.listing import Entry
from inference.datasets.sources import list_path
from inference.errors import Refused
from inference.examples import Split
from inference.phantoms import draw_phantom
from inference.tasks import TASKS, Task
from webapp.studies.pictures import png

Archive = Callable[[], bytes]  # makes the zip that a site imports
PHANTOMS = 40  # a site


@dataclass(frozen=True)
class Source:
    task: str
    folder: str
    patients: int  # a site, with one study each


# The quickest first, so that a model arrives soon.
SOURCES = (Source("brain-tumor", "br35h", 60), Source("chest-xray", "nih-cxr", 60), Source("alzheimer", "oasis1", 12))


def shares(data: Path | None, sites: int) -> dict[str, list[Archive]]:
    """For each task, one archive a site."""
    if data is None:
        return {"phantom": [partial(_phantoms, site) for site in range(sites)]}
    present = [source for source in SOURCES if (data / source.folder / "labels.csv").is_file()]
    if not present:
        raise Refused(f"{data} holds none of {', '.join(f'{source.folder}/labels.csv' for source in SOURCES)}.")
    return {source.task: _deal(source, data / source.folder, sites) for source in present}


def _deal(source: Source, folder: Path, sites: int) -> list[Archive]:
    task = TASKS[source.task]
    rows = list_path(folder / "labels.csv", task).entries
    patients = list({row.patient: row for row in rows if row.mark is not Split.TEST}.values())
    random.Random(0).shuffle(patients)  # noqa: S311
    if len(patients) < sites * MINIMUM_PATIENTS:
        raise Refused(f"{folder} has {len(patients)} patients to train on, too few for {sites} sites. Use fewer.")
    each = min(source.patients, len(patients) // sites)
    return [partial(archive_of, folder, task, patients[site * each : (site + 1) * each]) for site in range(sites)]


def archive_of(folder: Path, task: Task, rows: list[Entry]) -> bytes:
    def files() -> Iterator[tuple[str, bytes]]:
        for row in rows:
            study = folder / row.file
            for file in sorted(study.iterdir()) if study.is_dir() else [study]:
                yield file.relative_to(folder).as_posix(), file.read_bytes()

    return _archive([(row.file, row.patient, "|".join(row.labels) or task.normal) for row in rows], files())


def _phantoms(site: int) -> bytes:
    seeds = range(site * PHANTOMS, (site + 1) * PHANTOMS)
    return _archive(
        [(f"{seed}.png", f"phantom-{seed}", "lesion" if seed % 2 else "no_lesion") for seed in seeds],
        [(f"{seed}.png", png(draw_phantom(seed, lesion=bool(seed % 2)))) for seed in seeds],
    )


def _archive(rows: list[tuple[str, str, str]], files: Iterable[tuple[str, bytes]]) -> bytes:
    table = io.StringIO()
    csv.writer(table).writerows([("file", "patient", "label"), *rows])
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("labels.csv", table.getvalue())
        for name, content in files:
            archive.writestr(name, content)
    return packed.getvalue()
