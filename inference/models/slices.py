"""From the logits of a study's slices to the study's own, by its task's rule."""

import math

import torch
from torch import Tensor

from inference.evaluation.census import VOLUME
from inference.tasks import SliceRule, Task

_WORST = 3  # so that one odd slice adds at most a third to a score, and two slices of a lesion carry it past a half


def deciding_slices(task: Task, logits: Tensor) -> Tensor:
    """The indices of the slices that count, the worst first where the rule ranks them."""
    if task.slice_rule is SliceRule.MEAN:
        return torch.arange(len(logits), device=logits.device)
    normal = logits.double().log_softmax(1)[:, task.labels.index(task.normal)]
    # A few slices were picked by someone and need not be neighbours, so one of them is enough.
    return normal.argsort(stable=True)[: _WORST if len(logits) >= VOLUME else 1]


def study_logits(task: Task, logits: Tensor) -> Tensor:
    """(labels,) from (slices, labels)"""
    if task.slice_rule is SliceRule.MEAN or len(logits) == 1:
        return logits.mean(0)
    deciding = logits[deciding_slices(task, logits)]
    if len(logits) >= VOLUME:
        # A model learns its odds on slices chosen to show the lesion. A volume gives it many more chances to be wrong.
        normal = logits.new_tensor([label == task.normal for label in task.labels])
        deciding = deciding + normal * math.log(len(logits) / _WORST)
    return deciding.log_softmax(1).logsumexp(0) - math.log(len(deciding))


def expected(task: Task, logits: Tensor) -> Tensor:
    """Probabilities, or years."""
    if task.estimates_age:
        return logits.double()
    return logits.double().sigmoid() if task.multi_label else logits.double().softmax(-1)
