"""The coordinator's half of a sum. It sees masked vectors one at a time, and keeps only their total."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
from flwr.app import RecordDict
from numpy.typing import NDArray

from federation.plans import Panel
from federation.questions import Answer, Figures, Question
from federation.refusals import Refusal, require
from federation.roll_call import Incomplete, Reply, RollCall
from federation.secure_sum import masks, steps
from federation.wire import body_of, pack, values_of

_TRIES = 50  # sets of shares tried for one secret, so that one site's damaged share does not spoil the sum


@dataclass(frozen=True, eq=False)
class Total:
    vector: NDArray[np.float64]
    cohort: tuple[int, ...]  # the sites whose vectors are in it
    figures: dict[int, Figures]


def secure_sum(
    sites: RollCall,
    nodes: Collection[int],
    question: Question,
    weights: bytes = b"",
    before_unmasking: Callable[[tuple[int, ...]], None] = lambda cohort: None,
) -> Total:
    """The sum of the answers of these sites, less any that drop out. Raises `Incomplete` if too few are left."""
    plan, panel = sites.plan, question.panel(sites.plan)
    words = np.zeros(question.answer_size(plan), masks.WORD)
    needed = len(nodes) if question.fixed else panel.threshold

    def ask(
        requests: Mapping[int, steps.Step], read: Callable[[int, RecordDict], Reply], needed: int, values: bytes = b""
    ) -> dict[int, Reply]:
        contents = {node: pack(steps.Request(step=step), values) for node, step in requests.items()}
        return sites.ask(question.topic, contents, read, needed)

    def read_advert(node: int, content: RecordDict) -> steps.Advert:
        advert = body_of(content, steps.Advert)
        require(advert.is_from(node, plan, question), Refusal.MALFORMED)
        return advert

    def read_dealt(node: int, content: RecordDict) -> dict[int, str]:
        sealed = body_of(content, steps.Dealt).sealed
        require(sealed.keys() == adverts.keys(), Refusal.MALFORMED)
        return sealed

    def add_answer(node: int, content: RecordDict) -> Answer:
        answer = body_of(content, Answer)
        np.add(words, values_of(content, masks.WORD, len(words)), out=words)
        return answer

    def read_confirmation(node: int, content: RecordDict) -> steps.Confirmation:
        confirmation = body_of(content, steps.Confirmation)
        require(confirmation.is_from(node, plan, adverts, cohort), Refusal.MALFORMED)
        return confirmation

    def read_shares(node: int, content: RecordDict) -> dict[int, bytes]:
        shares = body_of(content, steps.Revealed).shares
        require(shares.keys() == dealt.keys(), Refusal.MALFORMED)
        return {dealer: bytes.fromhex(share) for dealer, share in shares.items()}

    adverts = ask(dict.fromkeys(nodes, steps.Advertise(question=question)), read_advert, needed)
    dealt = ask(dict.fromkeys(adverts, steps.Deal(adverts=adverts)), read_dealt, needed)
    notes = {node: steps.Contribute(sealed={dealer: dealt[dealer][node] for dealer in dealt}) for node in dealt}
    answers = ask(notes, add_answer, needed, weights)
    cohort = tuple(sorted(answers))
    confirmed = ask(dict.fromkeys(cohort, steps.Confirm(cohort=frozenset(cohort))), read_confirmation, panel.threshold)
    before_unmasking(cohort)
    revealed = ask(dict.fromkeys(confirmed, steps.Reveal(confirmations=confirmed)), read_shares, panel.threshold)

    for dealer in dealt:
        shares = {node: revealed[node][dealer] for node in revealed}
        if dealer in cohort:
            words -= masks.own_mask(_recover(panel, shares, adverts[dealer].keys.own), len(words))
        else:  # add what it would have added, to cancel the masks that the others share with it
            seed = _recover(panel, shares, adverts[dealer].keys.pair)
            masks.add_pair_masks(words, dealer, seed, {node: adverts[node].keys.pair for node in cohort})
    figures = {node: answer.figures for node, answer in sorted(answers.items()) if answer.figures}
    return Total(masks.from_words(words), cohort, figures)


def _recover(panel: Panel, shares: Mapping[int, bytes], public: str) -> bytes:
    for chosen in islice(combinations(shares.items(), panel.threshold), _TRIES):
        seed = masks.recover(dict(chosen), panel.keys)
        if masks.public_key(seed) == public:
            return seed
    raise Incomplete("The sites' shares did not unmask the sum.")
