import pytest
import torch

from inference.models.slices import deciding_slices, expected, study_logits
from inference.tasks import TASKS

TUMOR = TASKS["brain-tumor"]


def volume(slices, suspicious):
    scores = torch.full((slices,), 0.05)
    for index, score in suspicious.items():
        scores[index] = score
    return torch.stack([scores, 1 - scores], dim=1).log()


def tumor_score(logits):
    return expected(TUMOR, study_logits(TUMOR, logits))[0].item()


def test_one_odd_slice_raises_a_volumes_score_but_does_not_make_a_tumor():
    assert tumor_score(volume(24, {})) < tumor_score(volume(24, {7: 0.9999})) < 0.4


def test_a_lesion_on_a_few_slices_is_not_averaged_away():
    logits = volume(24, {7: 0.99, 8: 0.999, 9: 0.99})
    assert tumor_score(logits) > 0.5
    assert deciding_slices(TUMOR, logits)[0] == 8


@pytest.mark.parametrize("level", [0, 11, 23])
def test_a_worse_slice_at_any_level_raises_the_score_even_beside_a_false_alarm(level):
    assert tumor_score(volume(24, {5: 0.99, level: 0.5})) > tumor_score(volume(24, {5: 0.99}))


def test_the_same_doubtful_slices_count_for_less_among_more():
    scores = [tumor_score(volume(slices, {1: 0.7, 2: 0.7, 3: 0.7})) for slices in (6, 12, 24)]
    assert scores[0] > 0.5 > scores[1] > scores[2]


@pytest.mark.parametrize("slices", [1, 3])
def test_of_a_few_chosen_slices_the_worst_decides(slices):
    assert tumor_score(volume(slices, {0: 0.9})) == pytest.approx(0.9)


def test_the_mean_rule_scores_the_mean_of_all_slices():
    logits = torch.arange(72.0).reshape(24, 3)
    assert torch.equal(study_logits(TASKS["alzheimer"], logits), logits.mean(0))
