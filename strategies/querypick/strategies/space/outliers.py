"""Finds noise: rows that lie far out and alone. A rare class lies far out too, but its rows lie together.

Only the few rows beyond the pool's usual distance from its centre are compared with others, and only with
a sample, so the cost is linear in the pool.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from querypick.strategies.numerics.arrays import Floats, Hashes, Indices, Mask
from querypick.strategies.numerics.blocks import Points, reduce_distances
from querypick.strategies.run import Run

SAMPLE = 2048
LEAST_ROWS = 20  # fewer do not show what is usual
LEAST_NEIGHBOURS = 2
NEIGHBOUR_SHARE = 0.005
GROUP_SHARE = 0.25  # of the suspects
GROUP_VOLUME = 0.2
WIDEST_GROUP = 0.8


@dataclass(frozen=True)
class OutlierSearch:
    points: Points
    fingerprints: Hashes
    population: Indices  # the rows that show what is usual
    sample: Callable[[Indices, int, str], Indices]  # of these rows, so many, for this purpose
    run: Run

    def outliers(self) -> Indices:
        """The suspects, unless they form a group."""
        suspects, spacing = self.suspects()
        return suspects[~self._grouped(suspects, spacing)] if len(suspects) else suspects

    def suspects(self) -> tuple[Indices, float]:
        """Rows far from the centre and from their neighbours, and the usual distance between neighbours."""
        sample = self._distinct_sample(self.population)
        if len(sample) < LEAST_ROWS:
            return sample[:0], np.inf
        radii = np.sqrt(self.points.norms)
        far = np.flatnonzero(radii > tukey_fence(radii[sample], 2.5, 0.25))
        if not len(far):
            return far, np.inf
        rank = max(LEAST_NEIGHBOURS, round(NEIGHBOUR_SHARE * len(sample)))
        usual = self._distances(self.sample(sample, SAMPLE // 8, "spacing"), sample, rank)
        suspects = far[self._distances(far, sample, rank) > tukey_fence(usual, 3, 0.5)]
        return suspects, float(np.quantile(usual, 0.75))

    def _grouped(self, suspects: Indices, spacing: float) -> Mask:
        """Which suspects have a few others at the pool's usual spacing, or many in their direction.

        Noise scatters all round the centre, so a ball about a row holds little of it if the ball is small
        beside the one that reaches from the centre to the row.
        """
        others = self._distinct_sample(suspects)
        tight = self._distances(suspects, others, LEAST_NEIGHBOURS) <= spacing
        width = min(GROUP_VOLUME ** (1 / self.points.matrix.shape[1]), WIDEST_GROUP)
        rank = max(LEAST_NEIGHBOURS, round(GROUP_SHARE * len(others)))
        wide = self._distances(suspects, others, rank) <= width * np.sqrt(self.points.norms[suspects])
        return np.asarray(tight | wide)

    def _distinct_sample(self, rows: Indices) -> Indices:
        rows = self.sample(rows, SAMPLE, "outliers")
        return rows[np.unique(self.fingerprints[rows], return_index=True)[1]]

    def _distances(self, rows: Indices, targets: Indices, rank: int) -> Floats:
        """From each row to its `rank`-th nearest target, copies of itself aside."""
        if len(targets) < rank:
            return np.full(len(rows), np.inf)

        def ranked(span: slice, tile: Floats) -> Floats:
            tile[self.fingerprints[rows[span], None] == self.fingerprints[targets]] = np.inf
            tile.partition(rank - 1, axis=1)
            return np.sqrt(np.maximum(tile[:, rank - 1], 0))

        return np.concatenate(reduce_distances(self.points[rows], self.points[targets], ranked, self.run))


def tukey_fence(values: Floats, spreads: float, least_excess: float) -> float:
    """Held at least that share above the upper quartile, since distances may hardly vary."""
    last = len(values) - 1  # as `np.quantile`, without its overhead
    lower, upper = np.interp([last / 4, 3 * last / 4], np.arange(len(values)), np.sort(values))
    return float(upper + max(spreads * (upper - lower), least_excess * upper))
