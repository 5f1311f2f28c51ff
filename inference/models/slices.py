"""From the logits of a study's slices to the study's probabilities, by its task's rule."""

import math

import torch
from torch import Tensor

from inference.tasks import SliceRule, Task

_WORST = 3  # so that one odd slice adds at most a third to a score, and two slices of a lesion carry it past a half
VOLUME = 8  # fewer slices than this were picked by someone and need not be neighbours, so one of them is enough


def deciding_slices(task: Task, logits: Tensor) -> Tensor:
    """The indices of the slices that count, the worst first where the rule ranks them."""
    if task.slice_rule is SliceRule.MEAN:
        return torch.arange(len(logits), device=logits.device)
    normal = logits.double().log_softmax(1)[:, task.labels.index(task.normal)]
    return normal.argsort(stable=True)[: _WORST if len(logits) >= VOLUME else 1]


def combine(task: Task, logits: Tensor, slices: int) -> Tensor:
    """The logits of the deciding slices (deciding, labels) as those (labels,) of a study that has `slices` in all."""
    if task.slice_rule is SliceRule.MEAN:
        return logits.mean(0)  # the head is linear, so this scores the mean features
    if slices >= VOLUME:
        # A head learns its odds on slices chosen to show the lesion. A volume gives it many more chances to be wrong.
        normal = logits.new_tensor([label == task.normal for label in task.labels])
        logits = logits + normal * math.log(slices / _WORST)
    return logits.log_softmax(1).logsumexp(0) - math.log(len(logits))


def study_logits(task: Task, logits: Tensor) -> Tensor:
    return combine(task, logits[deciding_slices(task, logits)], len(logits))


def probabilities(task: Task, logits: Tensor) -> Tensor:
    return logits.double().sigmoid() if task.multi_label else logits.double().softmax(-1)
