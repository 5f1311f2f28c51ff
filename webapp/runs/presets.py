"""The settings of a recipe that the run form offers. REST takes all of them."""

from dataclasses import dataclass
from enum import StrEnum

from inference.models.recipes import Recipe

SETTINGS = {
    "epochs": "Epochs a round",
    "steps": "Most steps a round",
    "batch": "Batch size",
    "rate": "Learning rate",
    "optimizer": "Optimizer",
    "decay": "Rate decay",
    "weight_decay": "Weight decay",
    "balance": "Class balance",
    "augment": "Augment",
    "apply_mask": "Apply SAM's mask",
    "patience": "Stop after rounds without gain (0: never)",
    "proximal": "FedProx's μ",
    "server_rate": "FedAdam's η",
}
_FOR_IMAGES = ("augment", "apply_mask")


@dataclass(frozen=True)
class Setting:
    name: str
    title: str
    value: str
    choices: tuple[str, ...]  # none for a number


def settings_of(recipe: Recipe) -> list[Setting]:
    offered = [name for name in SETTINGS if recipe.backbone or name not in _FOR_IMAGES]
    return [_setting(name, getattr(recipe, name)) for name in offered]


def _setting(name: str, value: object) -> Setting:
    if isinstance(value, bool):
        return Setting(name, SETTINGS[name], "yes" if value else "no", ("yes", "no"))
    return Setting(name, SETTINGS[name], str(value), tuple(type(value)) if isinstance(value, StrEnum) else ())
