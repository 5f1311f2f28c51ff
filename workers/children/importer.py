"""Importing datasets."""

import shutil
from pathlib import Path

from inference import preprocessing
from inference.datasets.importing import import_path
from inference.examples import save_manifest
from inference.limits import MAX_DATASET_BYTES, MAX_DATASET_FILES
from inference.prepared import VERSION
from inference.reading import unpack_zip
from inference.tasks import TASKS
from webapp.home import Home
from workers.children.loop import Report


def import_dataset(
    report: Report, folder: Path, manifest: Path, task: str, home: Home, fatal: dict[int, str]
) -> dict[str, object]:
    """The fields of the dataset's row."""
    secret = home.key("pseudonyms").read_bytes()
    preprocessing.warm()  # so that missing weights are not blamed on a study
    _unpack(folder / "files")
    imported = import_path(folder / "files", TASKS[task], home.cache, folder / "prepared", secret, report)
    save_manifest(manifest, imported.examples)
    rows = len(imported.examples) + len(imported.skipped)
    return {
        "preprocessing": VERSION,
        "done": rows,
        "total": rows,
        "studies": len(imported.examples),
        "patients": len({example.patient for example in imported.examples}),
        "classes": imported.classes,
        "skipped": imported.skipped,
    }


def _unpack(files: Path) -> None:
    """Replace a lone zip with its content."""
    archives = [path for path in files.iterdir() if path.name != "unpacked"]
    if len(archives) == 1 and archives[0].suffix.lower() == ".zip":
        shutil.rmtree(files / "unpacked", ignore_errors=True)  # what an interrupted attempt left
        room = min(MAX_DATASET_BYTES, shutil.disk_usage(files).free // 2)
        unpack_zip(archives[0], files / "unpacked", max_files=MAX_DATASET_FILES, max_bytes=room)
        archives[0].unlink()
