"""Joining thumbnails into clusters of copies."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from inference.datasets.lookalikes.comparing import VIEWS, WHOLE, Thumbnails, View, agreement, describe
from inference.datasets.lookalikes.index import Index, Positions
from inference.scans import ScanKind

# Different people's films reach 0.65, and their aligned T1 slices 0.59. 99 in 100 copies exceed 0.83.
# The tumor sets hold neighboring slices of unnamed patients, so there the bar is as low as is safe.
_LEAST_AGREEMENT = {ScanKind.CHEST_FILM: 0.78, ScanKind.BRAIN_T1: 0.78, ScanKind.BRAIN_MRI: 0.68}
_LEAST_SIMILARITY = 0.65  # of descriptors, for a pair to be looked at
_LOOKED_AT = 3  # neighbors of an image, in one pass

COMPARED = frozenset(_LEAST_AGREEMENT)  # phantoms are all drawn alike, and measures have no image


class _Pair(NamedTuple):
    other: int
    our_view: View
    their_view: View
    flipped: bool


class _Search:
    """Matches views of an image, and of its mirror image, with views of the indexed ones."""

    def __init__(self, thumbnails: Thumbnails, indexed: range, ours: Sequence[View], theirs: Sequence[View]) -> None:
        self._thumbnails, self._ours, self._theirs = thumbnails, ours, theirs
        self._owners = np.tile(indexed, len(theirs))
        self._count = len(indexed)
        self._index = Index(np.concatenate([describe(thumbnails[indexed.start : indexed.stop], one) for one in theirs]))

    def pairs(self, images: Positions, groups: Positions) -> Iterator[tuple[int, list[_Pair]]]:
        """Each image with its nearest few in other groups."""
        poses = [(view, flipped) for view in self._ours for flipped in (False, True)]
        for part in np.array_split(images, len(images) * len(poses) // 2**16 + 1):
            own = self._thumbnails[part]
            queries = np.stack([describe(own[..., ::-1] if flipped else own, view) for view, flipped in poses], axis=1)
            query_groups = np.repeat(groups[part], len(poses))
            near = self._index.nearest(queries.reshape(len(query_groups), -1), query_groups, groups[self._owners])
            for image, similarity, found in zip(part, *(one.reshape(len(part), -1) for one in near), strict=True):
                best: dict[int, _Pair] = {}
                for slot in np.argsort(-similarity):
                    if similarity[slot] < _LEAST_SIMILARITY or len(best) == _LOOKED_AT:
                        break
                    other, (view, flipped) = int(self._owners[found[slot]]), poses[slot * len(poses) // len(found)]
                    pair = _Pair(other, view, self._theirs[found[slot] // self._count], flipped)
                    best.setdefault(int(groups[other]), pair)
                yield int(image), list(best.values())


def clusters(new: Thumbnails, old: Thumbnails, kind: ScanKind) -> list[list[int]]:
    """The sets of copies that hold a new image, as positions in `new` followed by `old`."""
    if not len(new):
        return []
    thumbnails = np.concatenate([new, old]) if len(old) else new
    searches = [_Search(thumbnails, range(len(thumbnails)), [WHOLE], VIEWS)]
    if len(old):  # which may be crops of the new
        searches.append(_Search(thumbnails, range(len(new), len(thumbnails)), VIEWS[1:], [WHOLE]))
    joined = DisjointSet(range(len(thumbnails)))
    compared = set()
    pending = np.arange(len(new))
    # Copies hide what lies beyond them, so a cluster that has grown looks again, past its own members.
    while len(pending):
        groups = np.array([joined[image] for image in range(len(thumbnails))])
        grown = []
        for search in searches:
            for image, pairs in search.pairs(pending, groups):
                for pair in pairs:
                    if not joined.connected(image, pair.other) and (image, pair) not in compared:
                        compared.add((image, pair))
                        if _agreement(thumbnails[image], thumbnails[pair.other], pair) > _LEAST_AGREEMENT[kind]:
                            joined.merge(image, pair.other)
                            grown.append(image)
        roots = {joined[image] for image in grown}
        pending = np.flatnonzero([joined[image] in roots for image in range(len(new))])
    return sorted(sorted(members) for members in joined.subsets() if len(members) > 1)


def _agreement(ours: Thumbnails, theirs: Thumbnails, pair: _Pair) -> float:
    ours = ours[:, ::-1] if pair.flipped else ours
    return (
        agreement(theirs, pair.their_view, ours) if pair.our_view == WHOLE else agreement(ours, pair.our_view, theirs)
    )
