from contextlib import closing

from pydantic import TypeAdapter

from inference.errors import Refused
from inference.vetting import Measured
from webapp.datasets.models import Dataset, Status
from webapp.global_models import checks
from webapp.global_models.models import Measurement
from webapp.global_models.serving import find, serving
from workers.supervision import Child, ChildFailed
from workers.tasks.leased import BACKGROUND, task_for

_MEASURED = TypeAdapter(Measured)


@task_for(Measurement)
def measure_model(measurement: Measurement) -> None:
    """Measure a model beside the served one, and decide on it if it is new."""
    if not (model := find(measurement.version)):
        return checks.failed(measurement, "This release of Wardround cannot use the model.")
    served = serving(model.card.task)
    rival = served if served and served.version != model.version else None
    datasets = [one for one in Dataset.objects.filter(task=model.card.task, status=Status.READY) if not one.needs_retry]
    if not datasets:
        return checks.measured(measurement, Measured("", []), rival)
    arguments = {
        "task": model.card.task,
        "manifests": [dataset.manifest for dataset in datasets],
        "models": [one.file for one in (model, rival) if one],
    }
    try:
        with closing(Child("workers.children.vetting", environment=BACKGROUND)) as child:
            answer = child.call("measure", arguments, renew=measurement.advance)
    except (ChildFailed, Refused) as error:
        return checks.failed(measurement, str(error))
    return checks.measured(measurement, _MEASURED.validate_python(answer), rival)
