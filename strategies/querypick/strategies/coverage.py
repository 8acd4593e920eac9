"""Greedy kernel coverage: MaxHerding and Uncertainty Herding (Bae et al.)."""

from typing import Literal

import numpy as np
from pydantic import Field

from querypick.strategies.arrays import Floats, Indices
from querypick.strategies.base import Selection, Strategy
from querypick.strategies.numerics.blocks import rbf, reduce_distances, squared_distances
from querypick.strategies.numerics.greedy import lazy_greedy
from querypick.strategies.numerics.neighbours import nearest
from querypick.strategies.pool import Pool
from querypick.strategies.run import Run

EXACT_ROWS = 10_000


class Cover:
    """The weighted mean over reference rows of their kernel to the nearest covered or picked row."""

    def __init__(self, pool: Pool, references: Indices, weights: Floats, width: float) -> None:
        self._pool = pool
        self._references = pool.points[references].gathered()
        self._weights = (weights / len(references)).astype(np.float32)
        self._width = width
        distances = nearest(self._references, pool.covered, pool.run)
        self._cover = rbf(distances**2, width).astype(np.float32)

    def evaluate(self, rows: Indices) -> Floats:
        def gain(_: slice, tile: Floats) -> Floats:
            tile = rbf(tile, self._width)
            tile -= self._cover
            return np.maximum(tile, 0, out=tile) @ self._weights

        return np.concatenate(
            reduce_distances(self._pool.points[rows], self._references, gain, self._pool.run)
        )

    def commit(self, row: int) -> None:
        squared = squared_distances(self._pool.points[row : row + 1], self._references)[0]
        np.maximum(self._cover, rbf(squared, self._width), out=self._cover)


def cover_greedily(pool: Pool, count: int, weights: Floats, width: float) -> Selection:
    references = pool.sample(np.arange(pool.size), EXACT_ROWS, "references")
    rows = pool.sample(pool.candidates, max(EXACT_ROWS, count), "shortlist")
    cover = Cover(pool, references, weights[references], width)
    pool_scores = cover.evaluate(np.arange(pool.size)) if pool.score_all else None
    picks = lazy_greedy(pool, rows, cover.evaluate(rows), cover, count)
    return Selection(*picks, pool_scores=pool_scores, exact=pool.size <= EXACT_ROWS)


class Herding(Strategy):
    """Maximises the mean over rows x of weight(x) max_z k(x, z), z being the labeled and picked rows.

    The score is what a pick adds to that mean. Cost: the square of the pool, or of a seeded shortlist.
    """

    name = "herding"
    summary = "Rows that together cover the pool best"
    needs_model = False

    weight: Literal["uniform", "uncertainty"] = Field(
        "uniform", description="Cover all rows alike, or each by 1 less its margin"
    )
    width: float = Field(1.0, ge=1e-3, le=1e3, description="RBF kernel width, as a multiple of the scale")

    def can_run(self, pool: Pool) -> bool:
        return self.weight == "uniform" or pool.has_model

    def select(self, pool: Pool, batch_size: int, run: Run) -> Selection:
        weights = np.ones(pool.size) if self.weight == "uniform" else 1 - pool.margins
        return cover_greedily(pool, batch_size, weights, self.width)
