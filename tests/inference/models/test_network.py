import numpy as np
import pytest
import torch

from inference.errors import Refused
from inference.models.architectures import ARCHITECTURES, Family
from inference.models.backbones import as_input, backbone, empty_convnet, random_backbone
from inference.models.layout import BACKBONE, Layout
from inference.models.model import Scorer
from inference.models.recipes import Recipe
from inference.prepared import Prepared
from inference.tasks import TASKS
from tests.inference.training.phantoms import prepared_phantoms

PHANTOM = TASKS["phantom"]


@pytest.mark.parametrize("name", [name for name, one in ARCHITECTURES.items() if one.family is Family.CONVNET])
def test_the_listed_shapes_are_timms(name):
    layout = Layout(PHANTOM, Recipe(backbone=name, exact_head=False))
    listed = {key.removeprefix(BACKBONE): shape for key, shape in layout.shapes.items() if key.startswith(BACKBONE)}
    network = empty_convnet(name)
    assert listed == {key: tuple(tensor.shape) for key, tensor in network.state_dict().items()}
    trained = {key.removeprefix(BACKBONE) for key in layout.trained if key.startswith(BACKBONE)}
    assert trained == dict(network.named_parameters()).keys()


def test_a_convolutional_model_starts_as_timms_network_and_its_places_add_up_to_its_logits():
    recipe = TASKS["chest-xray"].published.with_changes(pixels=224)
    layout, study = Layout(PHANTOM, recipe), prepared_phantoms((1, True))
    weights = layout.untrained()
    head = layout.named(weights)["head.weight"]
    head[:] = np.random.default_rng(0).normal(0, 0.1, head.shape)

    scored = Scorer(PHANTOM, recipe, weights).score(study)

    expected = head @ backbone(recipe.backbone)(as_input(study.images))[0].cpu().numpy()
    np.testing.assert_allclose(scored.outputs, expected, atol=0.05)
    np.testing.assert_allclose(scored.evidence[0].sum((1, 2)), scored.outputs, atol=1e-3)


def test_a_probes_places_add_up_to_its_logits():
    layout = Layout(PHANTOM, PHANTOM.recipe)
    weights = layout.untrained()
    outputs = layout.named(weights)["probe.out"]
    outputs[:] = np.random.default_rng(0).normal(size=outputs.shape)
    scored = Scorer(PHANTOM, PHANTOM.recipe, weights).score(prepared_phantoms((1, True)))
    assert abs(scored.outputs).min() > 0.01
    np.testing.assert_allclose(scored.evidence[0].sum((1, 2)), scored.outputs, atol=1e-3)


@pytest.mark.parametrize("slices", [1, 2, 24])
def test_a_gray_matter_maps_places_add_up_to_its_logits_and_ignore_left_and_right(slices):
    task = TASKS["alzheimer"]
    layout, study = Layout(task, task.recipe), prepared_phantoms(*((seed, False) for seed in range(slices)))
    weights = layout.untrained()
    head = layout.named(weights)["head.weight"]
    head[:] = np.random.default_rng(0).normal(size=head.shape)
    scorer = Scorer(task, task.recipe, weights)

    scored, mirrored = scorer.score(study), scorer.score(Prepared(study.images[..., ::-1].copy(), study.masks))

    assert scored.evidence.shape == (slices, 3, 28, 28)
    np.testing.assert_allclose(scored.evidence.sum((0, 2, 3)), scored.outputs, atol=1e-3)
    np.testing.assert_allclose(mirrored.outputs, scored.outputs, atol=1e-3)


def test_a_few_missing_measures_are_named_and_many_are_refused():
    task = TASKS["brain-age"]
    scorer = Scorer(task, task.recipe, Layout(task, task.recipe).untrained())
    measures = dict.fromkeys(task.recipe.columns[1:], 1.0)
    assert "sex" in scorer.score(Prepared.of_measures(measures)).warnings[0]
    with pytest.raises(Refused, match="lacks: sex, Left-Lateral-Ventricle"):
        scorer.score(Prepared.of_measures({"eTIV": 1.5e6}))


def test_the_random_backbone_follows_its_seed_alone():
    first, again, other = (random_backbone(Recipe().backbone, seed).pos_embed for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
