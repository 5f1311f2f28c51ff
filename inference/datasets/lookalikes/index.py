"""Nearest neighbors among very many unit vectors, without comparing each with each: an inverted file."""

import math
import warnings

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans

Vectors = NDArray[np.float32]  # (vectors, features)
Positions = NDArray[np.intp]

_PROBES = 32  # cells that a query looks into
_SAMPLE = 24  # vectors a cell, to place the cells by
_AT_ONCE = 2048


class Index:
    def __init__(self, vectors: Vectors) -> None:
        cells = math.isqrt(len(vectors))
        sample = np.random.default_rng(0).permutation(len(vectors))[: _SAMPLE * cells]
        with warnings.catch_warnings(action="ignore"):  # that copies leave some cells empty
            centers = (
                KMeans(cells, init="random", n_init=1, max_iter=6, random_state=0).fit(vectors[sample]).cluster_centers_
            )
        self._centers = centers / np.maximum(np.linalg.norm(centers, axis=1, keepdims=True), 1e-6)
        self._vectors = vectors
        self._cells = self._by_cell(self._nearest_cells(vectors, 1))

    def nearest(self, queries: Vectors, query_groups: Positions, groups: Positions) -> tuple[Vectors, Positions]:
        """(queries, probes) twice: in each cell, the best similarity outside the query's group, and whose it is."""
        probes = self._nearest_cells(queries, min(_PROBES, len(self._centers)))
        similarity, found = np.zeros(probes.shape, np.float32), np.zeros(probes.shape, np.intp)
        for members, slots in zip(self._cells, self._by_cell(probes), strict=True):
            for start in range(0, len(slots) if len(members) else 0, _AT_ONCE):
                rows, columns = np.divmod(slots[start : start + _AT_ONCE], probes.shape[1])
                scores = queries[rows] @ self._vectors[members].T
                scores[query_groups[rows, None] == groups[members]] = 0
                best = scores.argmax(axis=1)
                similarity[rows, columns], found[rows, columns] = scores[np.arange(len(rows)), best], members[best]
        return similarity, found

    def _nearest_cells(self, vectors: Vectors, count: int) -> Positions:
        parts = np.array_split(vectors, len(vectors) // _AT_ONCE + 1)
        return np.concatenate([np.argpartition(part @ self._centers.T, -count)[:, -count:].copy() for part in parts])

    def _by_cell(self, cells: Positions) -> list[Positions]:
        """For each cell, where it stands in the flattened array."""
        counts = np.bincount(cells.ravel(), minlength=len(self._centers))
        return np.split(np.argsort(cells, axis=None), np.cumsum(counts)[:-1])
