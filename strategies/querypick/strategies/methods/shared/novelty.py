"""A varied batch of rows that each have a worth of their own."""

import numpy as np

from querypick.strategies.base import Selection
from querypick.strategies.methods.shared.neighbourhood import LabelDistance
from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.numerics.greedy import lazy_greedy
from querypick.strategies.pool import Pool

RATE = 2.0  # a row as far away as the width keeps 86% of its worth, so that lying far out gains little


class Novelty:
    """worth * (1 - exp(-2 d^2 / width^2)), d being the distance to a labeled, pending or picked row."""

    def __init__(self, pool: Pool, worths: Floats, width: float) -> None:
        self._worths, self._width = worths, width
        self._distance = LabelDistance(pool, on_demand=True)

    def evaluate(self, rows: Indices) -> Floats:
        distances = np.asarray(self._distance.evaluate(rows), np.float64)
        return np.asarray(self._worths[rows] * -np.expm1(-RATE * (distances / self._width) ** 2))

    def commit(self, row: int) -> None:
        self._distance.commit(row)


def pick_novel(pool: Pool, worths: Floats, width: float, count: int) -> Selection:
    gains, rows = Novelty(pool, worths, width), pool.candidates
    pool_scores = gains.evaluate(np.arange(pool.size)) if pool.score_all else None
    return Selection(*lazy_greedy(pool, rows, worths[rows], gains, count), pool_scores=pool_scores)
