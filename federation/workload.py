"""Roughly how much work a plan is for a site. Needs neither torch nor Flower."""

from collections.abc import Mapping

from federation.plans import Plan
from inference.examples import Split
from inference.models.architectures import Family
from inference.weights import DINOV2, EFFICIENTNET_B3, RESNET_34, VGG_16

# Seconds for one slice or row on one AVX2 core: to encode it once for all rounds, and then to score it.
_SECONDS = {
    "": (0, 0.0005),
    DINOV2: (0.135, 0.0015),
    EFFICIENTNET_B3: (0, 0.14),
    RESNET_34: (0, 0.17),
    VGG_16: (0, 0.4),
}
_WITH_GRADIENTS = 3.5  # times as long, where they pass through a convolutional network


def core_seconds(plan: Plan, slices: Mapping[Split, int], trains: bool) -> float:
    recipe, everything = plan.recipe, sum(slices.values())
    encode, score = _SECONDS[recipe.backbone]
    if not trains:
        return everything * (encode + score)
    step = score * (_WITH_GRADIENTS if recipe.architecture.family is Family.CONVNET and not recipe.frozen else 1)
    a_round = min(recipe.epochs * slices[Split.TRAIN], recipe.steps * recipe.batch) * step
    a_model = (plan.rounds - recipe.exact_head) * a_round + plan.rounds * slices[Split.VALIDATION] * score
    models = 2 if plan.siloed and len(plan.trainers.keys) > 1 else 1
    return everything * encode + models * (a_model + slices[Split.TEST] * score)
