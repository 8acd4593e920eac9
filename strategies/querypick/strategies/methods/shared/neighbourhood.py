"""How far each pool row is from its nearest other row, and from the picks so far."""

import numpy as np

from querypick.strategies.methods.shared.belief import Discount, outlier_fence
from querypick.strategies.numerics.arrays import Floats, Indices, Mask
from querypick.strategies.numerics.blocks import Points
from querypick.strategies.numerics.neighbours import MutualSearch, nearest
from querypick.strategies.numerics.screening import clearances
from querypick.strategies.pool import FAR, Pool

EXACT_ROWS = 100_000
SAMPLED_TARGETS = 32_768
FENCE_SAMPLE = 1024
_FIRST_TARGETS = (128, 2048)


class NeighbourDistance:
    """The distance d_o to the nearest other row, labeled or not. Each row is searched once, on demand.

    A pool of more than `exact_rows` distinct rows is searched against a seeded sample of `targets`.
    `screens` says that `at_least` holds and pays: the pool has all the neighbours, and they are many.
    """

    def __init__(
        self,
        pool: Pool,
        exact_rows: float = EXACT_ROWS,
        targets: int = SAMPLED_TARGETS,
        screens: bool = False,
    ) -> None:
        self._pool = pool
        self.screens = screens
        self._distinct = pool.one_of_each(np.ones(pool.size, bool))
        self.exact = len(self._distinct) <= max(exact_rows, targets)
        self._targets = (
            self._distinct if self.exact else np.sort(pool.sample(self._distinct, targets, "neighbours"))
        )
        self._points = pool.points if len(self._targets) == pool.size else pool.points[self._targets]
        self._mutual = MutualSearch(self._points, pool.run) if self.exact else None
        self._to_distinct = np.full(pool.size, np.nan)

    def __call__(self, rows: Indices) -> Floats:
        single = ~self._pool.has_copy[rows]
        distances = np.zeros(len(rows))
        distances[single] = self._distance_to_distinct(rows[single])
        return distances

    def exceeds(self, rows: Indices, limit: float) -> Mask:
        """Whether d_o is over `limit`. A few targets are enough to show of most rows that it is not."""
        is_open = np.ones(len(rows), bool)
        for count in _FIRST_TARGETS:
            unknown = is_open & np.isnan(self._to_distinct[rows])
            if count < len(self._targets) and unknown.any():
                some = self._targets[:: len(self._targets) // count]
                is_open[unknown] = self._nearest_among(rows[unknown], some, self._pool.points[some]) > limit
        is_open[is_open] = self(rows[is_open]) > limit
        return is_open

    def at_least(self, rows: Indices, radii: Floats) -> Floats:
        """Lower bounds on d_o, which stop at `radii`. They cost far less than d_o."""
        pool = self._pool
        wanted, is_target = np.zeros(pool.size), np.zeros(pool.size, bool)
        wanted[rows] = np.where(pool.has_copy[rows], 0, np.minimum(radii, pool.distance_to_covered[rows]))
        is_target[self._targets] = True
        involved = np.flatnonzero(is_target | (wanted > 0))
        wanted[involved] = clearances(pool.points[involved], wanted[involved], is_target[involved], pool.run)
        return wanted[rows]

    def unsearched(self, rows: Indices) -> Indices:
        return rows.compress(np.isnan(self._to_distinct[rows]) & ~self._pool.has_copy[rows])

    def fence(self, discount: Discount) -> float:
        """The m(empty) above which a row is an outlier.

        Copies count as one row here: their d_o of 0 would pull the fence down onto every other row.
        """
        to_covered = self._pool.distance_to_covered
        rows = self._pool.sample(self._distinct[to_covered[self._distinct] > 0], FENCE_SAMPLE, "fence")
        return outlier_fence(discount.empty(to_covered[rows], self._distance_to_distinct(rows)))

    def _distance_to_distinct(self, rows: Indices) -> Floats:
        new = rows[np.isnan(self._to_distinct[rows])]
        if len(new):
            self._to_distinct[new] = np.minimum(self._search(new), self._pool.distance_to_labeled(new))
        return self._to_distinct[rows]

    def _search(self, rows: Indices) -> Floats:
        if self._mutual is not None:
            return self._mutual.distances(np.searchsorted(self._targets[:-1], rows))
        return self._nearest_among(rows, self._targets, self._points)

    def _nearest_among(self, rows: Indices, targets: Indices, points: Points) -> Floats:
        positions = np.searchsorted(targets[:-1], rows)
        own = np.where(targets[positions] == rows, positions, -1)
        return nearest(self._pool.points[rows], points, self._pool.run, skip=own, stage="finding neighbours")


class LabelDistance:
    """The distance d_l to the nearest labeled, pending or picked row, brought up to date on demand.

    With `on_demand`, the search of the labeled and pending rows also waits until a row is asked for.
    """

    def __init__(self, pool: Pool, *, on_demand: bool = False) -> None:
        self._pool = pool
        self._distances = np.full(pool.size, np.nan) if on_demand else pool.distance_to_covered.copy()
        self._picks_seen = np.zeros(pool.size, np.int32)
        self._picks: list[int] = []
        self.at_picks: list[float] = []

    def evaluate(self, rows: Indices) -> Floats:
        new = rows[np.isnan(self._distances[rows])]
        if len(new):
            to_covered = nearest(self._pool.points[new], self._pool.covered, self._pool.run)
            self._distances[new] = np.minimum(to_covered, FAR)
        unseen = self._picks[int(self._picks_seen[rows].min()) :]
        if unseen:
            points = self._pool.points
            to_picks = nearest(points[rows], points[np.array(unseen)], self._pool.run)
            self._distances[rows] = np.minimum(self._distances[rows], to_picks)
            self._picks_seen[rows] = len(self._picks)
        return self._distances[rows]

    def commit(self, row: int) -> None:
        if self._picks_seen[row] < len(self._picks) or np.isnan(self._distances[row]):
            self.evaluate(np.array([row]))
        self.at_picks.append(float(self._distances[row]))
        self._picks.append(row)
