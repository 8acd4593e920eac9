"""Bounds the work of strategies whose cost grows with the square of the pool, or of the batch."""

from collections.abc import Callable

import numpy as np

from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.numerics.greedy import Ranked, top
from querypick.strategies.pool import Pool

PART = 256


class Shortlist:
    """At most `size` candidates: a seeded sample, or the best by `scores` (one for each row of the pool).

    A batch of more than `part` rows is chosen in equal parts, each from a shortlist of its own and unaware
    of the others. The cost is then linear in the batch.
    """

    def __init__(
        self, pool: Pool, count: int, size: int, *, scores: Floats | None = None, part: int = PART
    ) -> None:
        parts = -(-count // part)
        rows = pool.candidates
        if scores is None:
            rows = pool.sample(rows, max(size * parts, count), "shortlist")
            rows = rows[np.argsort(pool.tickets(rows, "shortlist"))]
        else:
            rows = top(pool, rows, scores[rows], max(size * parts, count)).indices
        self._parts = [(np.sort(rows[i::parts]), len(range(i, count, parts))) for i in range(parts)]
        self.exact = parts == 1 and len(rows) == len(pool.candidates)
        self._is_priced = pool.prices is not None
        self.first_count = self._parts[0][1]

    def pick(self, choose: Callable[[Indices, int], Ranked]) -> Ranked:
        """Calls `choose(rows, count)` on each part, with the rows in order, and merges the picks by score."""
        batches = [choose(rows, count) for rows, count in self._parts]
        # By gain per price, a later pick may well gain more.
        scores = np.concatenate(
            [batch.scores if self._is_priced else np.minimum.accumulate(batch.scores) for batch in batches]
        )
        order = np.argsort(-scores, kind="stable")
        return Ranked(np.concatenate([batch.indices for batch in batches])[order], scores[order])
