"""Batch active learning by diverse gradient embeddings (Ash et al. 2020)."""

import numpy as np

from querypick.strategies.base import DefersOutliers, Selection
from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.numerics.blocks import map_rows, row_width, squared_norms
from querypick.strategies.numerics.greedy import top
from querypick.strategies.pool import Pool
from querypick.strategies.run import Run

PROPOSALS = 64


class Badge(DefersOutliers):
    """k-means++ on the gradients g = (p - e_top) x' that rows would give under their predicted labels.

    The first pick has the longest gradient. Each later one is drawn with a chance that goes with its
    squared distance to the nearest pending or picked gradient. The score is that distance.

    As in scikit-activeml, the zero gradient counts as picked, so a certain row is never attractive. x is
    measured from the mean of all rows. Cost: one pass over the pool, and at most pool x batch.
    """

    name = "badge"
    summary = "A random batch of rows whose gradients are long and unlike each other"

    def select(self, pool: Pool, batch_size: int, run: Run) -> Selection:
        seeding = _Seeding(pool)
        if pool.score_all or len(pool.pending):
            seeding.refresh()
        pool_scores = np.sqrt(seeding.squared) * pool.scale if pool.score_all else None
        indices, squared = seeding.draw(batch_size)
        return Selection(indices, np.sqrt(squared) * pool.scale, pool_scores=pool_scores)


def _residuals(probabilities: Floats) -> Floats:
    residuals = probabilities.astype(np.float32)
    residuals[np.abs(residuals) < 1e-15] = 0  # their products would be denormal, and slow
    residuals[np.arange(len(residuals)), probabilities.argmax(axis=1)] -= 1
    return residuals


class _Seeding:
    """Draws exactly as k-means++ does, without updating every distance after every pick.

    A row is proposed by its stale distance, which is never too small, and accepted with the ratio of the
    true to the stale one. All distances are refreshed only once the proposals have cost about as much.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._offsets = pool.offsets
        self._norms = pool.measure(lambda block: squared_norms(_residuals(block)))
        self._norms *= self._offsets.squared_norms(pool.run)
        self.squared: Floats = self._norms.astype(np.float64)
        self._unseen: list[int] = pool.pending.tolist()
        self._picks: dict[int, float] = {}

    def refresh(self) -> None:
        self.squared = self._true(np.arange(self._pool.size))
        self._unseen = []

    def draw(self, count: int) -> tuple[Indices, Floats]:
        pool, rng = self._pool, self._pool.run.rng("badge")
        if not len(pool.pending):
            first = pool.top(self.squared, 1)
            self._take(int(first.indices[0]), float(first.scores[0]))
        candidates, unpicked = pool.in_order(pool.candidates), np.ones(pool.size, bool)
        while len(self._picks) < count:
            unpicked[list(self._picks)] = False
            rows = candidates[unpicked[candidates]]
            if not self.squared[rows].any():
                rest = top(pool, rows, self.squared[rows], count - len(self._picks)).indices
                self._picks |= dict.fromkeys(rest.tolist(), 0.0)
            elif not self._draw_among(rows, count, rng):
                self.refresh()
        return np.array(list(self._picks), np.intp), np.array(list(self._picks.values()))

    def _draw_among(self, rows: Indices, count: int, rng: np.random.Generator) -> bool:
        """Whether the batch was completed before the distances grew too stale."""
        cumulative = np.cumsum(self.squared[rows])
        for _ in range(1 + len(rows) // (8 * PROPOSALS)):
            self._pool.run.report("picking", len(self._picks), count)
            proposed = rows[np.searchsorted(cumulative, (1 - rng.random(PROPOSALS)) * cumulative[-1])]
            thresholds = rng.random(PROPOSALS) * self.squared[proposed]
            true, mutual = self._true(proposed), self._between(proposed, proposed)
            for position, row in enumerate(proposed.tolist()):
                if true[position] > thresholds[position] and row not in self._picks:
                    self._take(row, float(true[position]))
                    if len(self._picks) == count:
                        return True
                    true = np.minimum(true, mutual[position])
        return False

    def _take(self, row: int, squared: float) -> None:
        self._picks[row] = squared
        self._unseen.append(row)

    def _true(self, rows: Indices) -> Floats:
        if not self._unseen:
            return self.squared[rows]
        unseen = np.array(self._unseen)
        width = max(len(unseen), self._pool.class_count, row_width(self._pool.features))
        to_unseen = map_rows(
            lambda span: self._between(rows[span], unseen).min(axis=1), len(rows), width // 4, self._pool.run
        )
        return np.minimum(self.squared[rows], to_unseen)

    def _between(self, rows: Indices, others: Indices) -> Floats:
        """The gradients' inner product is that of the residuals times that of the rows."""
        probabilities = self._pool.probabilities
        squared = self._offsets[rows].inner(self._offsets[others])
        squared *= _residuals(probabilities[rows]) @ (-2 * _residuals(probabilities[others]).T)
        squared += self._norms[rows, None]
        squared += self._norms[others]
        return np.maximum(squared, 0, out=squared)
