"""The coordinator's half of a sum. It sees masked vectors one at a time, and keeps only their total."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Any

import numpy as np
from flwr.app import RecordDict
from numpy.typing import NDArray

from federation.buffers import NOTHING, Buffer, as_buffer, spooled
from federation.ckks import ciphertexts
from federation.questions import Figures, Question
from federation.refusals import Refusal, RefusalError, require
from federation.roll_call import Incomplete, Reply, RollCall
from federation.secure_sum import masks, steps, words
from federation.wire import body_of, pack, values_of

_TRIES = 50  # sets of shares tried for one secret, so that one site's damaged share does not spoil the sum


@dataclass(frozen=True, eq=False)
class Total:
    vector: NDArray[np.float64]  # the sum of the sites' statistics
    mean: NDArray[np.float32]  # of their updates, by weight; the caller may write to it
    weight: float  # the sum of their weights; if it is 0, so is the mean
    cohort: tuple[int, ...]  # the sites whose answers are in it
    figures: dict[int, Figures]


def secure_sum(
    sites: RollCall,
    nodes: Collection[int],
    question: Question,
    weights: NDArray[Any] = NOTHING,
    before_unmasking: Callable[[tuple[int, ...]], None] = lambda cohort: None,
) -> Total:
    """The sum of the answers of these sites, less any that drop out. Raises `Incomplete` if too few are left.

    `weights` are float32, and `question.weights` is their digest. Sites answer a topic about weights for one cohort a
    round, and a fixed one for one cohort ever. So such a sum, asked for again, needs the same sites and has no others.
    """
    for wide in (False, True):
        if total := _Sum(sites, steps.Advertise(question=question, wide=wide)).run(nodes, weights, before_unmasking):
            return total
    raise Incomplete("The sites' updates could not be added precisely enough.")


class _Sum:
    def __init__(self, sites: RollCall, opening: steps.Advertise) -> None:
        self._sites, self._opening, self._question = sites, opening, opening.question
        self._panel = self._question.panel(sites.plan)
        self._packing = opening.packing(sites.plan)
        self._words = words.Accumulator(self._packing)
        self._encrypts = opening.encrypts(sites.plan)
        self._encrypted: list[Buffer] = []  # each site's update, which in a hospital's run is a mapped file
        plain = self._packing.update_bytes
        self._answer_bytes = self._packing.statistics_bytes + (
            ciphertexts.encrypted_size(plain) if self._encrypts else plain
        )

    def run(
        self, nodes: Collection[int], weights: NDArray[Any], before_unmasking: Callable[[tuple[int, ...]], None]
    ) -> Total | None:
        """None if the words were too narrow."""
        threshold = self._panel.threshold
        nodes = sorted(self._panel.keys.keys() & nodes)
        adverts = self._ask(dict.fromkeys(nodes, self._opening), self._read_advert, threshold)
        self._adverts = {node: adverts[node] for node in self._willing(adverts)}
        self._transcript = steps.transcript(self._adverts)
        whole = self._question.rows_needed or any(advert.bound_to for advert in self._adverts.values())
        needed = len(self._adverts) if whole or self._question.fixed else threshold

        self._dealt = self._ask(
            dict.fromkeys(self._adverts, steps.Deal(adverts=self._adverts)), self._read_dealt, needed
        )
        key = self._dealt[min(self._dealt)].key
        notes = {
            node: steps.Contribute(
                sealed={dealer: dealt.sealed[node] for dealer, dealt in self._dealt.items()}, key=key
            )
            for node in self._dealt
        }
        answers = self._ask(notes, self._add_answer, needed, as_buffer(weights), self._answer_bytes)
        if not all(answer.fits for answer in answers.values()):
            return None

        self._cohort = cohort = tuple(sorted(answers))
        confirm = steps.Confirm(cohort=frozenset(cohort))
        confirmed = self._ask(dict.fromkeys(cohort, confirm), self._read_confirmation, threshold)
        before_unmasking(cohort)
        if self._encrypts:
            self._decrypt(steps.Decrypt(confirmations=confirmed, tags={node: answers[node].tag for node in cohort}))
        reveal = steps.Reveal(confirmations=confirmed)
        self._unmask(self._ask(dict.fromkeys(confirmed, reveal), self._read_shares, threshold))
        if not self._words.is_precise(len(cohort)):
            return None
        figures = {node: answer.figures for node, answer in sorted(answers.items()) if answer.figures}
        return Total(self._words.statistics, self._words.into_mean(len(cohort)), self._words.weight, cohort, figures)

    def _ask(
        self,
        requests: Mapping[int, steps.Step],
        read: Callable[[int, RecordDict], Reply],
        needed: int,
        values: Buffer = NOTHING,
        reply_bytes: int = 0,
    ) -> dict[int, Reply]:
        contents = {node: pack(steps.Request(step=step), values, reply_bytes) for node, step in requests.items()}
        return self._sites.ask(self._question.topic, contents, read, needed)

    def _willing(self, adverts: Mapping[int, steps.Advert]) -> frozenset[int]:
        """The largest cohort that none of its sites would refuse."""
        bonds = {node: frozenset(advert.bound_to) for node, advert in adverts.items()}
        free = frozenset(node for node, bond in bonds.items() if not bond)
        possible = [bond for bond in bonds.values() if all(n in free or bonds.get(n) == bond for n in bond)]
        cohort = max([*possible, free], key=len)
        if len(cohort) < self._panel.threshold:
            missing = frozenset().union(*bonds.values()) - adverts.keys()
            names = ", ".join(member.name for member in self._sites.plan.roster if member.node in missing)
            raise Incomplete(
                "The sites have given this answer before, and give it again only as the same group. "
                f"Waiting for {names or 'that group'}. If it cannot come back, stop the run and plan another."
            )
        return cohort

    def _read_advert(self, node: int, content: RecordDict) -> steps.Advert:
        advert = body_of(content, steps.Advert)
        require(advert.is_from(node, self._panel, self._opening), Refusal.MALFORMED)
        require(len(advert.bound_to) <= len(self._panel.keys), Refusal.MALFORMED)
        return advert

    def _read_dealt(self, node: int, content: RecordDict) -> steps.Dealt:
        dealt = body_of(content, steps.Dealt)
        require(dealt.sealed.keys() == self._adverts.keys(), Refusal.MALFORMED)
        return dealt

    def _add_answer(self, node: int, content: RecordDict) -> steps.Contributed:
        answer, packing = body_of(content, steps.Contributed), self._packing
        require(answer.fits or not self._opening.wide, Refusal.MALFORMED)
        if answer.fits:
            statistics, update = np.split(values_of(content, np.uint8, self._answer_bytes), [packing.statistics_bytes])
            self._words.add_statistics(statistics)
            if self._encrypts:
                self._encrypted.append(update)
            else:
                self._words.add_update(update)
        return answer

    def _decrypt(self, step: steps.Decrypt) -> None:
        """By the first site that will."""
        try:
            total = spooled(ciphertexts.add(self._encrypted))
        except RefusalError:
            raise Incomplete("A site's encrypted update could not be read.") from None
        self._encrypted.clear()

        def read(node: int, content: RecordDict) -> None:
            self._words.add_update(values_of(content, np.uint8, self._packing.update_bytes))

        if not any(self._ask({node: step}, read, 0, total, self._packing.update_bytes) for node in step.confirmations):
            raise Incomplete("No site decrypted the sum.")

    def _read_confirmation(self, node: int, content: RecordDict) -> steps.Confirmation:
        confirmation = body_of(content, steps.Confirmation)
        require(confirmation.is_from(node, self._panel, self._transcript, self._cohort), Refusal.MALFORMED)
        return confirmation

    def _read_shares(self, node: int, content: RecordDict) -> dict[int, bytes]:
        shares = body_of(content, steps.Revealed).shares
        require(shares.keys() == self._dealt.keys(), Refusal.MALFORMED)
        return {dealer: bytes.fromhex(share) for dealer, share in shares.items()}

    def _unmask(self, revealed: Mapping[int, Mapping[int, bytes]]) -> None:
        undoing = masks.Masks(self._dealt)
        for dealer in self._dealt:
            shares, keys = {node: revealed[node][dealer] for node in revealed}, self._adverts[dealer].keys
            if dealer in self._cohort:
                undoing.include_own(self._recover(shares, keys.own), np.subtract)
            else:  # add what it would have added, to cancel the masks that the others share with it
                peers = {node: self._adverts[node].keys.pair for node in self._cohort}
                undoing.include_pairs(dealer, self._recover(shares, keys.pair), peers)
        for chunk in self._words.statistics_chunks + ([] if self._encrypts else self._words.update_chunks):
            undoing.apply(chunk)

    def _recover(self, shares: Mapping[int, bytes], public: str) -> bytes:
        for chosen in islice(combinations(shares.items(), self._panel.threshold), _TRIES):
            seed = masks.recover(dict(chosen), self._panel.keys)
            if masks.public_key(seed) == public:
                return seed
        raise Incomplete("The sites' shares did not unmask the sum.")
