from django.conf import settings
from pydantic import TypeAdapter

from inference.errors import Refused
from inference.results import Outcome, Result
from inference.scans import Patient
from webapp.global_models.serving import serving
from webapp.studies import actions
from webapp.studies.models import Analysis, Study
from workers.supervision import Child, ChildFailed, OverLimit
from workers.tasks.leased import MEMORY_CAP, task_for

STEP_SECONDS = 600
LOADING = "Loading the models"
# It holds the models between studies. Its worker takes one study at a time.
engine = Child("workers.children.engine", memory=MEMORY_CAP)
_OUTCOME = TypeAdapter(Outcome)


@task_for(Analysis)
def analyse_study(analysis: Analysis) -> None:
    folder = analysis.study.folder
    try:
        actions.report_stage(analysis, LOADING)
        actions.finish(analysis, _outcome(analysis))
    finally:
        if not Study.objects.filter(pk=analysis.study_id).exists():  # the child may have written since the deletion
            settings.HOME.cache.remove_with(folder)


def _outcome(analysis: Analysis) -> Outcome:
    try:
        return _analyse(analysis)
    except (ChildFailed, Refused) as error:  # a refusal of the study itself comes back as an outcome
        if isinstance(error, OverLimit) and analysis.stage != LOADING:
            return Outcome(Result("refused", f"This study is too large to analyse. {error}"))
        return Outcome(Result("failed", f"{error} The study is stored, and can be analysed again."))


def _analyse(analysis: Analysis) -> Outcome:
    served = serving(analysis.task)
    if not served:
        reason = f"This site has no model for {analysis.task} yet. Analyse the study again once a run has trained one."
        return Outcome(Result("refused", reason))
    analysis.advance(served=served.card.version)
    arguments = {
        "folder": analysis.study.folder,
        "task": analysis.task,
        "series": analysis.chosen_series,
        "typed": Patient(age=analysis.study.age, sex=analysis.study.sex),
        "model": served.file,
        "cache": settings.HOME.cache,
        "heat": f"heat-{analysis.id}.safetensors",
    }
    answer = engine.call(
        "analyse",
        arguments,
        renew=analysis.advance,
        progress=lambda stage: actions.report_stage(analysis, stage),
        patience=STEP_SECONDS,
    )
    return _OUTCOME.validate_python(answer)
