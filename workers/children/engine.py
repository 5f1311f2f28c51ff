"""Reading, preparing and scoring studies."""

from pathlib import Path

from inference import preprocessing
from inference.cache import Cache
from inference.datasets.importing import import_table, label_table
from inference.errors import Refused
from inference.examples import save_manifest
from inference.models.backbones import backbone
from inference.pipeline import prepare_cached
from inference.prediction import load_model, predict
from inference.prepared import VERSION, Prepared
from inference.reading import read_study
from inference.results import Outcome, Result
from inference.tasks import TASKS
from webapp.home import Home
from workers.children.loop import Report


def warm(report: Report) -> None:
    preprocessing.warm()
    for task in TASKS.values():
        backbone(task.recipe.backbone)


def analyse(report: Report, folder: Path, task: str, series: str, model: Path, cache: Cache) -> Outcome:
    kind = TASKS[task].kind
    warm(report)
    loaded = load_model(model)
    study = None
    try:
        report("Reading the files")
        study = read_study([folder / "files"], kind, series or None)
        file = prepare_cached(study, kind, cache, folder, report)
        report("Scoring")
        prepared = Prepared.load(file)
        result = predict(loaded, study, prepared).result
    except Refused as refusal:
        return Outcome(Result("refused", str(refusal)), refusal.series, study.patient if study else None)
    return Outcome(result, study.series, study.patient, file.name, len(prepared.images))


def import_dataset(
    report: Report, folder: Path, manifest: Path, task: str, home: Home, fatal: dict[int, str]
) -> dict[str, object]:
    """The fields of the dataset's row."""
    secret = home.key("pseudonyms").read_bytes()
    warm(report)  # so that missing weights are not blamed on a study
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
