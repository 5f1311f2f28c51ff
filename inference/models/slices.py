"""From the logits of a study's slices to the study's own, by its task's rule."""

import math

import torch
from torch import Tensor

from inference.evaluation.census import VOLUME
from inference.tasks import SliceRule, Task

_NEIGHBOURS = 3  # a lesion shows on slices next to each other, and a false alarm mostly on one
_RARER = 10  # a lesion's odds in a whole volume, against those among the slices chosen to teach it


def deciding_slices(task: Task, logits: Tensor) -> Tensor:
    """The indices of the slices that count, the worst first where the rule ranks them."""
    if task.slice_rule is SliceRule.MEAN:
        return torch.arange(len(logits), device=logits.device)
    chances = logits.double().log_softmax(1)
    others = [label != task.normal for label in task.labels]
    odds = chances[:, others].logsumexp(1) - chances[:, others.index(False)]
    # A few slices were picked by someone and need not be neighbours, so one of them is enough.
    span = _NEIGHBOURS if len(logits) >= VOLUME else 1
    first = odds.unfold(0, span, 1).sum(1).argmax()
    return first + odds[first : first + span].argsort(descending=True, stable=True)


def study_logits(task: Task, logits: Tensor) -> Tensor:
    """(labels,) from (slices, labels)"""
    if task.slice_rule is SliceRule.MEAN or len(logits) == 1:
        return logits.mean(0)
    if len(logits) < VOLUME:
        return logits[deciding_slices(task, logits)].mean(0)
    # A lesion may lie at any level, so a volume's odds are the mean of the odds at each. The worst level dominates.
    normal = task.labels.index(task.normal)
    odds = logits - logits[:, normal, None]
    odds[:, normal] = math.log(_RARER)
    levels = odds.unfold(0, _NEIGHBOURS, 1).mean(2)
    return levels.logsumexp(0) - math.log(len(levels))


def expected(task: Task, logits: Tensor) -> Tensor:
    """Probabilities, or years."""
    if task.estimates_age:
        return logits.double()
    return logits.double().sigmoid() if task.multi_label else logits.double().softmax(-1)
