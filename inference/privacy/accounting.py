"""How much noise each release needs for a run to keep to its ε and δ, by Opacus's Rényi accountant.

A patient is in one split. So the validation tally, the test tally, and all of training may each spend the whole.
"""

import math
import warnings
from dataclasses import dataclass, replace
from functools import lru_cache

from scipy.optimize import brentq

from inference.models.recipes import Recipe
from inference.privacy.terms import Privacy

SAMPLING = 0.25  # a patient's chance to be in a step. A batch size would make it depend on the number of patients.

# Shares of a training patient's privacy. Descent gets what is left.
_COUNT, _CENSUS, _CENSUS_AND_CENTERS, _HEAD_BEFORE_DESCENT = 0.01, 0.06, 0.3, 0.5
_ORDERS = [1.25, 1.5, 1.75, 2.5, 3.5, 4.5, *range(2, 17), 20, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512]
_MARGIN = 0.001  # of ε, left unspent by the searches


@dataclass(frozen=True)
class Noise:
    """The deviation for each release, on a sum that one patient moves by at most one. Zero for one that is not made."""

    delta: float
    tally: float
    count: float
    summary: float
    head: float
    step: float
    steps: int  # a round

    @classmethod
    def of(cls, privacy: Privacy, recipe: Recipe, rounds: int, *, centers: bool) -> "Noise":
        steps = min(recipe.steps, round(recipe.epochs / SAMPLING))
        summary = _CENSUS_AND_CENTERS if centers else _CENSUS
        return _calibrated(
            privacy.epsilon, privacy.delta, summary, recipe.exact_head, rounds - recipe.exact_head, steps
        )

    def spent(self, descents: int) -> float:
        """A training patient's ε after so many rounds of descent."""
        from opacus.accountants import RDPAccountant  # takes seconds, which no other run should wait for

        accountant = RDPAccountant()
        accountant.history = [(deviation, 1, 1) for deviation in (self.count, self.summary, self.head) if deviation]
        accountant.history += [(self.step, SAMPLING, descents * self.steps)] if descents else []
        with warnings.catch_warnings(action="ignore"):  # that other orders might give a smaller ε
            return float(accountant.get_epsilon(self.delta, _ORDERS))


@lru_cache(16)
def _calibrated(epsilon: float, delta: float, summary: float, solves_head: bool, descents: int, steps: int) -> Noise:
    from opacus.accountants.utils import get_noise_multiplier

    target = epsilon * (1 - _MARGIN)
    with warnings.catch_warnings(action="ignore"):
        whole = get_noise_multiplier(
            target_epsilon=target,
            target_delta=delta,
            sample_rate=1,
            steps=1,
            epsilon_tolerance=epsilon * _MARGIN,
            alphas=_ORDERS,
        )
    # Gaussian releases compose into one whose precision is the sum of theirs.
    head = (_HEAD_BEFORE_DESCENT if descents else 1 - _COUNT - summary) if solves_head else 0
    count, summary, head = (whole / math.sqrt(share) if share else 0 for share in (_COUNT, summary, head))
    noise = Noise(delta, whole, count, summary, head, step=0, steps=steps)
    if not descents:
        return noise

    def excess(log_step: float) -> float:
        return replace(noise, step=math.exp(log_step)).spent(descents) - target

    enough = 2 * whole * math.sqrt(descents * steps)  # even without sampling
    log_step = brentq(excess, math.log(whole * SAMPLING / 2), math.log(enough), xtol=_MARGIN / 10)
    return replace(noise, step=math.exp(log_step))
