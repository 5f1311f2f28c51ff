"""Turning a site's answer into what leaves it: masked words, or masked statistics and an encrypted update."""

from itertools import chain

import numpy as np
from flwr.app import RecordDict

from federation.buffers import spooled
from federation.ckks.ciphertexts import MOST_SITES
from federation.plans import Plan
from federation.refusals import Refusal, require
from federation.secure_sum import masks, steps, words
from federation.secure_sum.contributions import Contribution
from federation.secure_sum.state import Sum
from federation.wire import pack


def hide(answer: Contribution, current: Sum, node: int, plan: Plan) -> RecordDict:
    """Raises `DoesNotFit` if the update needs wider words than the sum has."""
    packing = current.opening.packing(plan)
    scale = words.Scale.of(current.notes[node].rows, [note.rows for note in current.notes.values()])
    mask = masks.Masks(current.notes)
    mask.include_own(current.own_seed, np.add)
    mask.include_pairs(node, current.pair_seed, {peer: current.keys[peer].pair for peer in current.notes})

    buffer = np.empty(packing.bytes, np.uint8)
    statistics, update = np.split(buffer, [packing.statistics_bytes])
    words.write_statistics(statistics, answer.statistics, answer.weight, scale, len(plan.roster))
    for chunk in packing.statistics_chunks(statistics):
        mask.apply(chunk)
    encrypts = current.opening.encrypts(plan)
    for chunk in words.write_update(update, packing, answer.update, answer.weight, scale):
        if not encrypts:
            mask.apply(chunk)
    if not encrypts:
        return pack(steps.Contributed(figures=answer.figures), buffer)

    require(len(current.notes) <= MOST_SITES, Refusal.OUT_OF_RANGE)
    encrypted = spooled(chain([statistics.tobytes()], current.group.encrypt(current.sealed_key, update)))
    return pack(steps.Contributed(figures=answer.figures, tag=current.group.sealed_tag(node, update)), encrypted)
