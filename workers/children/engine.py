"""Reading, preparing and scoring studies."""

from pathlib import Path

from inference import preprocessing
from inference.cache import Cache
from inference.errors import Refused
from inference.models.networks import network_for
from inference.pipeline import prepare_cached
from inference.prediction import load_model, predict
from inference.prepared import Prepared
from inference.reading import read_study
from inference.reading.measures import completed
from inference.results import Outcome, Result
from inference.scans import Patient, Study, Volume
from inference.tasks import TASKS
from webapp.studies.pictures import save_heat
from workers.children.loop import Report


def warm(report: Report) -> None:
    preprocessing.warm()
    for task in TASKS.values():
        network_for(task.recipe).warm()


def analyse(
    report: Report, folder: Path, task: str, series: str, typed: Patient, model: Path, cache: Cache, heat: str
) -> Outcome:
    """`typed` is what the upload said of the patient, and `heat` the name for the heat map's file."""
    kind = TASKS[task].kind
    warm(report)
    loaded = load_model(model)
    study = None
    try:
        report("Reading the files")
        study = completed(read_study([folder / "files"], kind, series or None), typed.age, typed.sex)
        file = prepare_cached(study, kind, cache, folder, report)
        report("Scoring")
        prepared = Prepared.load(file)
        prediction = predict(loaded, study, prepared)
    except Refused as refusal:
        return Outcome(Result("refused", str(refusal)), refusal.series, study.patient if study else None)
    if prediction.heat is not None:
        save_heat(folder / heat, prediction.heat)
    return Outcome(
        prediction.result,
        study.series,
        study.patient,
        file.name,
        len(prepared.images),
        heat="" if prediction.heat is None else heat,
        oriented=is_oriented(study),
    )


def is_oriented(study: Study) -> bool:
    """Only a volume is turned one known way, and its reader warns where the file leaves the sides in doubt."""
    return isinstance(study.scan, Volume) and not any("left and right" in warning for warning in study.warnings)
