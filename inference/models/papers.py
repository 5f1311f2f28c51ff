"""Each task's recipe as its paper gives it. docs/training.md lists the papers, and what they leave open."""

from inference.models.recipes import Balance, ColourMap, Decay, Optimizer, Recipe
from inference.weights import EFFICIENTNET_B3, RESNET_34, VGG_16

_PLAIN = Recipe(
    name="published",
    backbone=RESNET_34,
    apply_mask=False,
    hidden=0,
    exact_head=False,
    patience=0,
    batch=32,
    rate=1e-3,
    decay=Decay.NONE,
    weight_decay=0,
    dropout=0,
    augment=False,
    balance=Balance.NONE,
)
_VGG = _PLAIN.with_changes(backbone=VGG_16, frozen=True, hidden=256)

ALZHEIMER = _PLAIN.with_changes(
    backbone=EFFICIENTNET_B3, apply_mask=True, colour_map=ColourMap.JET, rounds=5, epochs=50, decay=Decay.STEPPED
)
DEMENTIA_STAGE = _VGG.with_changes(rounds=20, epochs=2, balance=Balance.WEIGHTS)
TUMOR = _VGG.with_changes(dropout=0.5, augment=True, rounds=10, epochs=10)
CHEST = _PLAIN.with_changes(pixels=240, batch=64, rounds=10, epochs=8)


def table(columns: tuple[str, ...]) -> Recipe:
    """Each site fits its own parameters by SGD, and their mean is taken."""
    return _PLAIN.with_changes(
        backbone="", columns=columns, optimizer=Optimizer.SGD, rate=0.01, batch=8, rounds=20, epochs=5
    )
