"""A site's answer as fixed-point words that are added modulo 2³² or 2⁶⁴, and the way back from their sum.

Each site keeps to its part of a word's range, so that no sum can wrap. Nothing is ever clipped.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from federation.buffers import Buffer, streamed
from federation.refusals import Refusal, require

Words = NDArray[np.unsignedinteger[Any]]

CHUNK_BYTES = 2**17  # a chunk, its mask and its floats fit in a core's own cache
TOLERANCE = 8e-7  # the most that rounding to words may move a mean update, which leaves 2e-7 for float32's own

_STATISTICS_UNIT = 2.0**26  # steps of 1.5e-8, and sums up to 6.9e10
_SMALL_TENSOR = 4096  # values; BatchNorm's statistics and counters are in such tensors, and may change by thousands
_EXTRAS = 2  # after the statistics: the site's weight, and the exponent of `Scale`


class DoesNotFit(Exception):
    """A finite update that needs wide words."""


@dataclass(frozen=True)
class Width:
    bytes: int
    limit: float  # of the change in one value

    @property
    def step(self) -> float:
        return self.limit / 2.0 ** (8 * self.bytes - 1)


NARROW = Width(4, 8.0)
WIDE = Width(8, 2.0**24)


@dataclass(frozen=True)
class Scale:
    """A site sends update * weight / 2**exponent, so that the range of the sum does not depend on the sites' sizes."""

    exponent: int
    room: float  # this site's part of the range

    @classmethod
    def of(cls, own_rows: int, all_rows: Sequence[int]) -> "Scale":
        """A site has no more patients than rows. Only a power of two is used, as the coordinator learns it."""
        exponent = math.ceil(math.log2(sum(max(rows, 1) for rows in all_rows)))
        return cls(exponent, 0.999 * max(own_rows, 1) / 2**exponent)  # the rest is for rounding


@dataclass(frozen=True)
class Span:
    """One chunk of the update."""

    width: Width
    values: slice

    @property
    def bytes(self) -> int:
        return self.width.bytes * (self.values.stop - self.values.start)


class Packing:
    """The order of words: statistics in 64 bits, then the update's wide spans, then its narrow ones."""

    def __init__(self, statistics: int, tensors: Sequence[int], wide: bool) -> None:
        self.statistics, self.update = statistics, sum(tensors)
        spans, start = [], 0
        for width, sizes in groupby(tensors, lambda size: WIDE if wide or size <= _SMALL_TENSOR else NARROW):
            end, length = start + sum(sizes), CHUNK_BYTES // width.bytes
            spans += [Span(width, slice(at, min(at + length, end))) for at in range(start, end, length)]
            start = end
        self.spans = sorted(spans, key=lambda span: span.width is NARROW)
        self.statistics_bytes = 8 * (statistics + _EXTRAS)
        self.update_bytes = sum(span.bytes for span in spans)
        self.wide_bytes = sum(span.bytes for span in spans if span.width is WIDE)
        self.bytes = self.statistics_bytes + self.update_bytes

    def statistics_chunks(self, buffer: Buffer) -> Iterator[Words]:
        for start in range(0, self.statistics_bytes, CHUNK_BYTES):
            yield buffer[start : min(start + CHUNK_BYTES, self.statistics_bytes)].view("<u8")

    def update_chunks(self, buffer: Buffer) -> Iterator[Words]:
        """A view for each span, into a buffer that holds the update alone."""
        start = 0
        for span in self.spans:
            end = start + span.bytes
            yield buffer[start:end].view(f"<u{span.width.bytes}")
            start = end


def write_statistics(buffer: Buffer, statistics: NDArray[np.float64], weight: float, scale: Scale, sites: int) -> None:
    vector = np.append(statistics, [weight, scale.exponent])
    require((np.abs(vector) < 2.0**62 / _STATISTICS_UNIT / sites).all(), Refusal.OUT_OF_RANGE)  # NaN fails this too
    buffer.view("<i8")[: len(vector)] = np.rint(vector * _STATISTICS_UNIT)


def write_update(
    buffer: Buffer, packing: Packing, update: NDArray[np.float32], weight: float, scale: Scale
) -> Iterator[Words]:
    """Yields each chunk as soon as it is written, while it is still in the cache."""
    share, scratch = weight / 2**scale.exponent, np.empty(CHUNK_BYTES // NARROW.bytes)
    for span, chunk in zip(packing.spans, packing.update_chunks(buffer), strict=True):
        values, scaled = update[span.values], scratch[: len(chunk)]
        largest = max(float(values.max()), -float(values.min()))  # NaN if any value is
        if not largest * share <= span.width.limit * scale.room:
            require(span.width is NARROW and math.isfinite(largest), Refusal.OUT_OF_RANGE)
            raise DoesNotFit
        scaled[:] = values
        scaled *= share / span.width.step
        chunk.view(f"<i{span.width.bytes}")[:] = np.rint(scaled, out=scaled)
        yield chunk


class Accumulator:
    """The coordinator's running total. Narrow words are added up where their mean will stand, to need no more room."""

    def __init__(self, packing: Packing) -> None:
        self._packing = packing
        self._statistics = np.zeros(packing.statistics_bytes, np.uint8)
        self._mean = np.zeros(packing.update, np.float32)
        self.statistics_chunks = list(packing.statistics_chunks(self._statistics))
        self.update_chunks: list[Words] = [
            self._mean[span.values].view("<u4") if span.width is NARROW else np.zeros(span.bytes, np.uint8).view("<u8")
            for span in packing.spans
        ]

    def add_statistics(self, buffer: Buffer) -> None:
        for total, chunk in zip(self.statistics_chunks, self._packing.statistics_chunks(buffer), strict=True):
            total += chunk

    def add_update(self, buffer: Buffer) -> None:
        for total, chunk in zip(self.update_chunks, streamed(self._packing.update_chunks(buffer)), strict=True):
            total += chunk

    # These are read once the masks are off.

    @property
    def statistics(self) -> NDArray[np.float64]:
        return self._statistics.view("<i8")[:-_EXTRAS] / _STATISTICS_UNIT

    @property
    def weight(self) -> float:
        return float(self._statistics.view("<i8")[-2] / _STATISTICS_UNIT)

    def is_precise(self, sites: int) -> bool:
        """It may not be if a site far larger than the rest dropped out after the scale was set."""
        step = max((span.width.step for span in self._packing.spans), default=0)
        return sites * step / 2 * self._unscale(sites) <= TOLERANCE

    def into_mean(self, sites: int) -> NDArray[np.float32]:
        """Overwrites the words. All zeros if no site had any weight."""
        unscale, scratch = self._unscale(sites), np.empty(CHUNK_BYTES // NARROW.bytes)
        for span, chunk in zip(self._packing.spans, self.update_chunks, strict=True):
            scaled = scratch[: len(chunk)]
            scaled[:] = chunk.view(f"<i{span.width.bytes}")
            scaled *= span.width.step * unscale
            self._mean[span.values] = scaled
        return self._mean

    def _unscale(self, sites: int) -> float:
        exponent = float(self._statistics.view("<i8")[-1] / _STATISTICS_UNIT) / sites
        return 2 ** min(exponent, 64) / self.weight if self.weight > 0 else 0
