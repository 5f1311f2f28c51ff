"""Reading, preparing and scoring studies."""

from pathlib import Path

from inference import preprocessing
from inference.cache import Cache
from inference.errors import Refused
from inference.models.backbones import backbone
from inference.pipeline import prepare_cached
from inference.prediction import load_model, predict
from inference.prepared import Prepared
from inference.reading import read_study
from inference.results import Outcome, Result
from inference.tasks import TASKS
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
