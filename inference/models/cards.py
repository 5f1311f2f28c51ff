"""The model file: one safetensors file of what was trained, with a card in its metadata. Needs no torch."""

import hashlib
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from inference import prepared
from inference.errors import Refused
from inference.evaluation.calibration import Calibration
from inference.evaluation.census import Census
from inference.evaluation.figures import Evaluation
from inference.evaluation.tally import metric_name
from inference.files import write_atomically
from inference.models.layout import Layout, Weights
from inference.models.recipes import Recipe
from inference.privacy.terms import Privacy
from inference.slab import SLAB, Slab
from inference.tasks import TASKS

FORMAT = 1  # raised whenever the same file would be scored differently

_DAMAGED = "This is not a Wardround model file, or it is damaged. Fetch the model again."
_OTHER_RELEASE = "This model was made by another release of Wardround. Use the same release, or train it again."


class Card(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    task: str
    recipe: Recipe
    census: Census  # who it was trained on; validation and test patients are not counted
    calibration: Calibration
    sites: int = Field(ge=1)
    rounds: int = Field(ge=1)  # that the run had
    kept_round: int = Field(ge=1)  # the one whose model this is
    metric: float | None = None  # on the sites' validation patients; None if they were all of one class
    base: str = Field(default="", max_length=64)  # the version of the model that it was built on
    base_metric: float | None = None  # that model's, on the same validation patients
    evaluation: Evaluation | None = None  # on the sites' test patients
    siloed: Evaluation | None = None  # of each site's own model on its own test patients, added up
    privacy: Privacy | None = None  # its own run's guarantee. The census and all figures then hold noise.
    trial: bool = False  # a trial's model is never served
    notes: tuple[Annotated[str, Field(max_length=400)], ...] = Field(default=(), max_length=20)  # go with each result
    sources: tuple[Annotated[str, Field(max_length=400)], ...] = Field(
        default=(), max_length=20
    )  # public data's credit
    knows_volumes: bool = False  # whether it has seen every level of the head, and not only slices that someone chose
    slab: Slab = SLAB  # the slices that a T1 volume is cut into
    format: int = FORMAT
    preprocessing: int = prepared.VERSION
    version: str = ""  # a hash of the weights and the rest of the card, set by `save_model`

    @property
    def backbone(self) -> str:
        return self.recipe.backbone

    @property
    def patients(self) -> int:
        return self.census.patients

    @property
    def metric_name(self) -> str:
        return metric_name(TASKS[self.task])

    @property
    def synthetic(self) -> bool:
        return TASKS[self.task].synthetic


def save_model(path: Path, card: Card, weights: Weights) -> None:
    card = Card.model_validate(card.model_dump())  # with every default written out, as a reader will find it
    card = card.model_copy(update={"version": _version(card, weights)})
    tensors = Layout(TASKS[card.task], card.recipe).named(weights)
    write_atomically(path, save(tensors, metadata={"card": card.model_dump_json()}))


def read_card(path: Path) -> Card:
    """The card of a file that is whole, and that this release can score with."""
    return read_model(path)[0]


def read_model(path: Path) -> tuple[Card, Weights]:
    try:
        with safe_open(path, "numpy") as file:
            card = _parse_card((file.metadata() or {}).get("card"))
            layout = Layout(TASKS[card.task], card.recipe)
            stored = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118 - not a dict
            found = {name: (tensor.get_dtype(), tuple(tensor.get_shape())) for name, tensor in stored.items()}
            if found != {name: ("F32", shape) for name, shape in layout.shapes.items()}:
                raise Refused(_DAMAGED)
            weights = layout.flat({name: file.get_tensor(name) for name in stored})
    except OSError as error:
        raise Refused(f"The model file {path.name} cannot be opened. Check its path and permissions.") from error
    except SafetensorError as error:
        raise Refused(_DAMAGED) from error
    if card.version != _version(card, weights) or not np.isfinite(weights).all():
        raise Refused(_DAMAGED)
    return card, weights


def _parse_card(text: str | None) -> Card:
    if text is None:
        raise Refused(_DAMAGED)
    try:
        card = Card.model_validate_json(text)
    except ValidationError as error:
        raise Refused(_OTHER_RELEASE) from error
    if card.format != FORMAT or card.slab != SLAB or card.task not in TASKS:
        raise Refused(_OTHER_RELEASE)
    task = TASKS[card.task]
    if not (task.takes(card.recipe) and card.calibration.fits(task) and card.census.vector().size == Census.size(task)):
        raise Refused(_DAMAGED)
    if card.preprocessing != prepared.VERSION:
        raise Refused(
            f"This model needs preprocessing version {card.preprocessing}, and this release has version "
            f"{prepared.VERSION}. Train the model again."
        )
    return card


def _version(card: Card, weights: Weights) -> str:
    # Only the fields that the file holds count, so that a release can add one without disowning older files.
    described = card.model_dump_json(exclude={"version"}, exclude_unset=True)
    digest = hashlib.sha256(described.encode())
    digest.update(np.ascontiguousarray(weights).data)
    return digest.hexdigest()[:12]
