"""One round of DP-SGD: patients are sampled, each one's gradient is clipped, and the sum is noised.

Opacus's optimizer clips by row and draws from torch's seeded generator, so it is not used.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from inference.evaluation.vectors import Floats
from inference.examples import Example
from inference.models.encodings import Encodings
from inference.models.layout import Weights
from inference.models.recipes import Stretch
from inference.models.slices import study_logits
from inference.privacy.accounting import SAMPLING, Noise
from inference.privacy.noise import bounded_sum, noised, uniform
from inference.privacy.usual import usual_error
from inference.training.descent import Descent, rate_factor
from inference.training.local import targets_of

Patient = Sequence[Example]


class PrivateDescent(Descent):
    """The network runs as it does when it scores, so BatchNorm neither mixes patients nor learns their statistics."""

    def run_privately(
        self,
        patients: Sequence[Patient],
        noisy_count: int,
        noise: Noise,
        encodings: Encodings,
        stretch: Stretch,
        watched: Callable[[range], Iterable[int]],
    ) -> Weights:
        recipe, optimizer = self._recipe, self._optimizer()
        for step in watched(range(noise.steps)):
            sampled = [one for one, draw in zip(patients, uniform(len(patients)), strict=True) if draw < SAMPLING]
            mean = noised(self.total(sampled, encodings), noise.step) * (self._bound / (SAMPLING * noisy_count))
            parts = self._learned[0].new_tensor(mean).split([one.numel() for one in self._learned])
            for one, part in zip(self._learned, parts, strict=True):
                one.grad = part.view_as(one)
            self._adjust_gradients()
            for group in optimizer.param_groups:
                group["lr"] = recipe.rate * rate_factor(recipe, stretch, step, noise.steps, int(step * SAMPLING))
            optimizer.step()
        return self.weights()

    def total(self, patients: Iterable[Patient], encodings: Encodings) -> Floats:
        """Of their clipped gradients, before noise."""
        gradients = (sum(self._gradient(one, encodings) for one in own) / (len(own) * self._bound) for own in patients)
        return bounded_sum(map(np.asarray, gradients), sum(one.numel() for one in self._learned))

    @cached_property
    def _learned(self) -> list[Tensor]:
        """On fixed features the head alone: noise would cost a probe's many weights more than they could learn."""
        return self._trained[:2] if self._recipe.features else self._trained

    @cached_property
    def _bound(self) -> float:
        return 0.75 * usual_error(self._task) * math.sqrt(max(self._recipe.features, 1))

    def _gradient(self, study: Example, encodings: Encodings) -> Floats:
        logits = study_logits(self._task, self._network.logits(encodings.of_study(study.prepared), self._tensors))
        loss = self._losses(logits[None], targets_of(self._task, [study])).sum()
        parts = torch.autograd.grad(loss, self._learned, materialize_grads=True)
        return torch.cat([part.flatten() for part in parts]).nan_to_num(0).cpu().double().numpy()
