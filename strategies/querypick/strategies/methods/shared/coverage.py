"""Greedy kernel coverage, with which `auto`, `herding` and the ensembles spread a batch."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from querypick.strategies.base import Selection
from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.numerics.blocks import (
    Embedding,
    Points,
    identity,
    rbf,
    row_width,
    spans,
    squared_distances,
)
from querypick.strategies.numerics.boxes import MOST_COLUMNS, nearby_groups, squared_gaps
from querypick.strategies.numerics.greedy import Gains, Ranked, lazy_greedy, top
from querypick.strategies.numerics.neighbours import DistancesTo, nearest, quick_distances_to
from querypick.strategies.pool import Pool
from querypick.strategies.space.copies import among

ROWS_PER_PICK = 4  # a shortlist yields at most a quarter of its rows; a larger batch takes further shortlists
MANY_ROWS = 16_384  # enough to repay preparing the targets for a quicker product
LEAST_WEIGHT = 1e-12  # keeps float32 products clear of denormals
SPARSE_SHARE = 1 / 16  # below this share of a tile, gathering the cells that count beats sweeping them all


@dataclass(frozen=True)
class Demand:
    """The pool rows to cover, what each is worth, and the kernel: an RBF on the rows as `embed` maps them."""

    rows: Indices
    weights: Floats
    width: float
    embed: Embedding = identity

    def __getitem__(self, which: slice) -> "Demand":
        return replace(self, rows=self.rows[which], weights=self.weights[which])


class Cover:
    """What a row would add to the demand's weighted mean kernel to the nearest covered or picked row."""

    def __init__(self, pool: Pool, demand: Demand, picked: Indices) -> None:
        self._pool = pool
        self._embedding = demand.embed
        self._width = demand.width
        self._targets = self._seen(demand.rows)
        self._weights = (demand.weights / len(demand.rows)).astype(np.float32)
        distances = np.minimum(
            nearest(self._targets, self._embedding(pool.covered), pool.run),
            nearest(self._targets, self._seen(picked), pool.run),
        )
        self._squared = np.square(distances).astype(np.float32)
        self._kernel = rbf(self._squared.copy(), self._width)

    def evaluate(self, rows: Indices, stage: str | None = None) -> Floats:
        features = self._pool.features
        if len(rows) > MANY_ROWS and not sparse.issparse(features) and features.shape[1] <= MOST_COLUMNS:
            return self._evaluate_in_groups(rows, stage)
        distances: DistancesTo = partial(squared_distances, right=self._targets)
        if len(rows) > MANY_ROWS:
            distances = quick_distances_to(self._targets)

        def block_gains(span: slice) -> Floats:
            return self._gains(distances(self._seen(rows[span])))

        blocks = spans(len(rows), max(len(self._targets), row_width(features)))
        return np.concatenate(self._pool.run.map(block_gains, blocks, stage))

    def commit(self, row: int) -> None:
        squared = squared_distances(self._seen(np.array([row])), self._targets)[0]
        np.minimum(self._squared, squared, out=self._squared)
        self._kernel = rbf(self._squared.copy(), self._width)

    def _seen(self, rows: Indices) -> Points:
        return self._embedding(self._pool.points[rows])

    def _evaluate_in_groups(self, rows: Indices, stage: str | None) -> Floats:
        """Rows of a table gain only from the few targets around them."""
        gains, columns = np.empty(len(rows)), np.ascontiguousarray(self._targets.values.T)

        def fill(group: Indices) -> None:
            points = self._seen(rows[group])
            near = np.flatnonzero(squared_gaps(points.values, columns) < self._squared)
            distances = quick_distances_to(self._targets[near])
            for span in spans(len(group), len(near)):
                gains[group[span]] = self._gains(distances(points[span]), near)

        self._pool.run.map(fill, nearby_groups(self._pool.features, rows), stage)
        return gains

    def _gains(self, tile: Floats, targets: Indices | slice = slice(None)) -> Floats:
        kernel, weights = self._kernel[targets], self._weights[targets]
        # With l rows covered, a newcomer is the nearest to only about one target in l.
        closer = tile < self._squared[targets]
        if np.count_nonzero(closer) > SPARSE_SHARE * closer.size:
            tile = rbf(tile, self._width)
            tile -= kernel
            return np.asarray(np.maximum(tile, 0, out=tile) @ weights, np.float64)
        cells = np.flatnonzero(closer)
        rows = cells // tile.shape[1]
        columns = cells - rows * tile.shape[1]  # far quicker than `divmod`
        rise = np.maximum(rbf(tile.take(cells), self._width) - kernel.take(columns), 0)
        return np.bincount(rows, rise * weights.take(columns), len(tile)).astype(np.float64)


def shortlists_needed(pool: Pool, count: int, size: int) -> int:
    return 1 if pool.size <= size else -(-count * ROWS_PER_PICK // size)


def cover_greedily(
    pool: Pool,
    demand: Demand,
    count: int,
    size: int,
    priority: Floats,
    worth: Callable[[Gains, Indices, Floats, Indices], Gains] = lambda coverage, *_: coverage,
) -> Selection:
    """Picks `count` rows, from shortlists of about `size`, each of which covers a share of the demand.

    A shortlist holds its share's own rows, and then the rest of the pool by `priority`, from 0 to 1. With
    prices, it also holds the rows of the highest priority per price. `worth` is as `Guide.gains`.
    """
    parts = shortlists_needed(pool, count, size)
    picks, pool_scores = Ranked(np.empty(0, np.intp), np.empty(0)), None
    for part in range(parts):
        share = demand[part % len(demand.rows) :: parts]
        coverage = Cover(pool, share, picks.indices)
        cover = worth(coverage, share.rows, share.weights, picks.indices)
        if pool.score_all and not part:
            every = np.arange(pool.size)
            pool_scores = (
                coverage.evaluate(every, "scoring the pool") if cover is coverage else cover.evaluate(every)
            )
        rows = _shortlist(pool, share, picks.indices, size + size // ROWS_PER_PICK, priority)
        more = lazy_greedy(pool, rows, cover.evaluate(rows), cover, len(range(part, count, parts)))
        picks = Ranked(np.append(picks.indices, more.indices), np.append(picks.scores, more.scores))
    return Selection(*picks, pool_scores=pool_scores, exact=pool.size <= size)


def _shortlist(pool: Pool, share: Demand, picked: Indices, size: int, priority: Floats) -> Indices:
    rows = np.setdiff1d(pool.candidates, picked, assume_unique=True)
    if len(rows) <= size:
        return rows
    # By fingerprint, since the share may hold another copy of a row than the one that can be picked.
    own = among(pool.fingerprints[rows], pool.fingerprints[share.rows])
    shortlist = top(pool, rows, 2 * own + priority[rows], size).indices
    if pool.prices is None:
        return shortlist
    bargains = top(pool, rows, priority[rows] / pool.prices[rows], size // ROWS_PER_PICK).indices
    return np.union1d(shortlist, bargains)


def uniform_draws(pool: Pool, purpose: str) -> Floats:
    """A seeded draw from (0, 1] for every row."""
    return np.asarray((pool.tickets(np.arange(pool.size), purpose) + 1.0) / 2.0**64)
