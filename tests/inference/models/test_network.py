import copy

import numpy as np
import torch

from inference.device import fast_precision
from inference.models.backbones import as_input, random_backbone
from inference.models.layout import Layout
from inference.models.network import Network, as_tensors
from inference.models.recipes import Recipe
from inference.tasks import TASKS
from tests.inference.training.phantoms import prepared_phantoms


def test_adapters_give_what_timm_gives_with_them_merged_into_its_weights():
    recipe = Recipe()
    base = random_backbone(recipe.backbone, seed=0)
    layout = Layout(TASKS["phantom"], recipe)
    trained = as_tensors(layout.named(np.random.default_rng(0).normal(0, 0.05, layout.size).astype(np.float32)))
    merged = copy.deepcopy(base)
    for name in (name.removesuffix(".up") for name in trained if name.endswith(".up")):
        block, layer = name.split(".", 1)
        linear = merged.blocks[int(block) - recipe.tuned_blocks].get_submodule(layer)
        linear.weight += trained[f"{name}.up"] @ trained[f"{name}.down"]
    study = prepared_phantoms((0, True))
    with fast_precision():
        expected = merged(as_input(study.images)).float()

    network = Network(base, recipe)
    tokens = network.tokens(study)

    def error(adapters):
        return (network.features(tokens, adapters)[:, : base.num_features] - expected).abs().mean()

    assert error(trained) < 0.02 < 0.1 < error(None)


def test_the_random_backbone_follows_its_seed_alone():
    first, again, other = (random_backbone(Recipe().backbone, seed).pos_embed for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
