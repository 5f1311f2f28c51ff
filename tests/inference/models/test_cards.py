import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from inference import prepared
from inference.errors import Refused
from inference.models.cards import read_card, read_model, save_model
from inference.models.layout import Layout
from inference.models.recipes import Recipe
from inference.tasks import TASKS
from tests.inference.models.cards import card_for

CARD = card_for("phantom", metric=0.7)
WEIGHTS = np.random.default_rng(0).normal(size=Layout(TASKS["phantom"], Recipe()).size).astype(np.float32)


@pytest.fixture
def path(tmp_path):
    save_model(tmp_path / "model", CARD, WEIGHTS)
    return tmp_path / "model"


def test_a_model_reads_back_as_it_was_saved(path):
    card, weights = read_model(path)
    np.testing.assert_array_equal(weights, WEIGHTS)
    assert card.model_dump(exclude={"version"}) == CARD.model_dump(exclude={"version"})
    assert (card.synthetic, card.backbone) == (True, Recipe().backbone)


def test_the_version_follows_the_content(path, tmp_path):
    save_model(tmp_path / "same", CARD, WEIGHTS.copy())
    save_model(tmp_path / "other", CARD, WEIGHTS * 2)
    assert read_card(tmp_path / "same").version == read_card(path).version != read_card(tmp_path / "other").version


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: b"not a model", lambda data: data[:-9], lambda data: data[:-4] + bytes(4)],
)
def test_a_damaged_file_is_refused(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(Refused, match="damaged"):
        read_card(path)


def test_a_missing_file_is_refused(tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(Refused, match="cannot be opened"):
            read_card(path)


def test_other_tensors_are_refused(path):
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
    tensors = load_file(path) | {"head.bias": np.zeros(3, np.float32)}
    for kept in (metadata, None):
        save_file(tensors, path, kept)
        with pytest.raises(Refused, match="damaged"):
            read_card(path)


def test_weights_that_are_not_numbers_are_refused(path):
    save_model(path, CARD, WEIGHTS * np.float32("nan"))
    with pytest.raises(Refused, match="damaged"):
        read_card(path)


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"preprocessing": prepared.VERSION + 1}, "needs preprocessing version"), ({"format": 0}, "another release")],
)
def test_a_model_of_another_release_is_refused(path, change, reason):
    save_model(path, CARD.model_copy(update=change), WEIGHTS)
    with pytest.raises(Refused, match=reason):
        read_card(path)
