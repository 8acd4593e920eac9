"""Samples of unscaled rows that depend on what the rows hold, and not on their order or their partitions.

Scaling is fitted to these. Once rows are scaled, draws go through `order`, which units do not sway.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from querypick.strategies.numerics.arrays import Floats, Hashes, Indices, Matrix
from querypick.strategies.numerics.blocks import spans
from querypick.strategies.numerics.constants import by_width
from querypick.strategies.run import Run
from querypick.strategies.space.copies import multilinear_hashes

SAMPLE_ROWS = 255


def row_hashes(matrix: Matrix, run: Run, *, short: bool = False) -> Hashes:
    """A multilinear hash of each row as it was sent. A `short` one is quicker, but round numbers collide."""
    weights = (_short_weights if short else _long_weights)(2 * matrix.shape[1])

    def words(values: Floats) -> Matrix:
        if sparse.issparse(matrix):
            bits = values.astype(np.float64).view(np.uint64)
            return bits ^ (bits >> np.uint64(32))
        return np.ascontiguousarray(values, np.result_type(values.dtype, np.float32)).view(np.uint32)

    return multilinear_hashes(matrix, words, weights, run)


@by_width
def _long_weights(words: int) -> Hashes:
    return np.random.default_rng(0).integers(2**64, size=words, dtype=np.uint64) | np.uint64(1)


@by_width
def _short_weights(words: int) -> Matrix:
    return (np.random.default_rng(1).integers(2**64, size=words, dtype=np.uint64) | 1).astype(np.uint32)


@dataclass(frozen=True)
class Sample:
    """The distinct dense rows with the lowest hashes (a bottom-k sketch). Partitions' samples merge."""

    hashes: Hashes
    copies: Indices
    rows: Floats

    @classmethod
    def of(cls, matrix: Floats, run: Run) -> "Sample":
        """A hash starts with the short one, so that only the rows which lead in that need the rest."""
        short = row_hashes(matrix, run, short=True)
        low = np.flatnonzero(short <= _lowest_distinct(short).max(initial=0))
        rest = [row_hashes(matrix[low[span]], run) for span in spans(len(low), matrix.shape[1])]
        hashes = short[low] << np.uint64(32) | np.concatenate([short[:0], *rest]) >> np.uint64(32)
        hashes, first, copies = np.unique(hashes, return_index=True, return_counts=True)
        return cls(hashes[:SAMPLE_ROWS], copies[:SAMPLE_ROWS], matrix[low[first[:SAMPLE_ROWS]]])

    @classmethod
    def merged(cls, parts: Sequence["Sample"]) -> "Sample":
        hashes, first, places = np.unique(
            np.concatenate([part.hashes for part in parts]), return_index=True, return_inverse=True
        )
        copies = np.bincount(places, np.concatenate([part.copies for part in parts])).astype(np.intp)
        rows = np.concatenate([part.rows for part in parts])
        return cls(hashes[:SAMPLE_ROWS], copies[:SAMPLE_ROWS], rows[first[:SAMPLE_ROWS]])

    def values(self) -> Floats:
        """Copies count only if every distinct row is here. Otherwise one row's could crowd out the rest."""
        if len(self.rows) == SAMPLE_ROWS:
            return self.rows
        ends = np.cumsum(self.copies)
        return self.rows[np.searchsorted(ends, evenly_spaced(int(ends[-1])), "right")]


def _lowest_distinct(hashes: Hashes) -> Hashes:
    """A sample's worth. The lowest among a few bound those of all, which spares sorting the rest."""
    few = hashes[: 64 * SAMPLE_ROWS]
    lowest = np.unique(few, return_counts=True)[0][:SAMPLE_ROWS]  # with counts numpy sorts: far quicker
    if len(few) == len(hashes):
        return lowest
    rivals = hashes[hashes <= lowest[-1]] if len(lowest) == SAMPLE_ROWS else hashes
    return np.unique(rivals, return_counts=True)[0][:SAMPLE_ROWS]


def evenly_spaced(count: int) -> Indices:
    """A sample's worth of places among `count` things that are already in a canonical order."""
    taken = min(count, SAMPLE_ROWS)
    return (2 * np.arange(taken) + 1) * count // (2 * taken)


def labeled_sample(matrix: Matrix, labels: Indices, run: Run) -> Indices:
    """The places of a sample of distinct labeled rows."""
    hashes = row_hashes(matrix, run)
    order = np.lexsort((labels, hashes))
    return order[np.unique(hashes[order], return_index=True)[1][:SAMPLE_ROWS]]
