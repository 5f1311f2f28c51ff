"""Models of known skill, and a site's patients to check them on. They are linear, so they score in no time."""

import uuid

from django.conf import settings

from inference.examples import save_manifest
from inference.models.cards import read_card, save_model
from inference.models.layout import Layout
from inference.prepared import VERSION
from inference.tasks import TASKS
from tests.inference.models.cards import card_for
from tests.inference.training.people import COLUMNS, people, recipe_for
from webapp.datasets.models import Dataset
from webapp.global_models.actions import install

TASK = "cognitive-decline"


def model_file(skill, **card):
    """A negative skill has the two classes the wrong way round."""
    layout = Layout(TASKS[TASK], recipe_for(TASK))
    weights = layout.untrained()
    layout.named(weights)["head.weight"][0, COLUMNS.index("measure-0")] = -skill
    save_model(path := settings.HOME.scratch / "model", card_for(TASK, recipe=recipe_for(TASK), **card), weights)
    return path


def receive(skill, **card):
    """The version and the run of a model that has just arrived."""
    install(run := uuid.uuid4(), (path := model_file(skill, **card)).read_bytes())
    return read_card(path).version, run


def with_patients(count=100):
    dataset = Dataset.objects.create(name="d", task=TASK, status="ready", patients=count, preprocessing=VERSION)
    save_manifest(dataset.manifest, people(dataset.folder, range(count)))
    return dataset
