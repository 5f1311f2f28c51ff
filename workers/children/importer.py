"""Importing datasets."""

from pathlib import Path

from inference import preprocessing
from inference.datasets.importing import import_table, label_table
from inference.examples import save_manifest
from inference.prepared import VERSION
from inference.tasks import TASKS
from webapp.home import Home
from workers.children.loop import Report


def import_dataset(
    report: Report, folder: Path, manifest: Path, task: str, home: Home, fatal: dict[int, str]
) -> dict[str, object]:
    """The fields of the dataset's row."""
    secret = home.key("pseudonyms").read_bytes()
    preprocessing.warm()  # so that missing weights are not blamed on a study
    with label_table(folder / "files") as table:
        imported = import_table(table, TASKS[task], home.cache, folder / "prepared", secret, report, fatal)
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
