"""Belief masses whose discounts are scaled to the data, so that they read alike in any number of dimensions.

    m(empty) = g      m(k) = (1 - g) f p_k      m(Theta) = (1 - g)(1 - f)

g is near 1 for a row that is unusually far from every other row. f is near 0 for a row that is unusually far
from the labels, or whose neighbours are. What is usual comes from a seeded sample of the pool's distinct
rows, the references. docs/auto.md has the formulas.
"""

import numpy as np
from scipy.special import expit

from querypick.common.results import Masses
from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.numerics.blocks import Points, reduce_distances
from querypick.strategies.numerics.neighbours import nearest
from querypick.strategies.pool import FAR, Pool
from querypick.strategies.space.copies import fingerprints
from querypick.strategies.space.outliers import tukey_fence

REFERENCES = 1024
NEIGHBOURS = 10
REFERENCES_PER_NEIGHBOUR = 10  # in a small pool, ten neighbours would span several classes
LEAST_REFERENCES = 20  # fewer do not show which regions lack labels
LEAST_FOR_FENCE = 4
FADE = 0.02  # neighbours fade out over this share of the squared radius, so that rounding settles no tie
DENSITY_POWER = 0.75
OWN_WEIGHT = 0.1
SHARE_PER_LABEL = 0.02  # of the pool: the most that one label can vouch for
LEAST_SPREAD = 0.02
MIDPOINT, SLOPE = 1.25, 2.0  # of the logistic curve, in spreads above the usual gap
STEEPNESS = 10
TINY = 1e-6


class ScaledBelief:
    """Only labels are evidence: pending and picked rows say nothing yet about any class."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        in_population = np.zeros(pool.size, bool)
        in_population[pool.population] = True
        self._references = pool.sample(pool.one_of_each(in_population), REFERENCES, "belief")
        self._points = pool.points[self._references].gathered()
        self._rank = int(np.clip(len(self._references) // REFERENCES_PER_NEIGHBOUR, 1, NEIGHBOURS))

        to_labeled, spacing = self._nearest_labels()
        tiles = np.concatenate(reduce_distances(self._points, self._points, lambda _, tile: tile, pool.run))
        radii = self._radii(self._references, tiles)
        to_other = np.minimum(np.sqrt(tiles.min(axis=1)), np.where(to_labeled > TINY, to_labeled, FAR))
        self._row_fence = tukey_fence(to_other, 2, 0.5) if len(to_other) >= LEAST_FOR_FENCE else np.inf
        self._label_fence = tukey_fence(spacing, 1.5, 0.5)

        self._gaps = _gap(to_labeled, radii)
        # The median gap among the rows that labels reach, even where most of the pool lies out of reach.
        share = min(0.5, SHARE_PER_LABEL * len(pool.labels), float(np.mean(to_labeled <= spacing)))
        low, self._usual = np.quantile(self._regional(self._gaps, radii, tiles), [share / 3, share])
        self._spread = max(self._usual - low, LEAST_SPREAD)

    @property
    def outlier_distance(self) -> float:
        """From every other row. Beyond it, m(empty) exceeds a half."""
        return max(self._row_fence, TINY)

    def masses(self, rows: Indices, to_other: Floats) -> Masses:
        """`to_other` is each row's distance to the nearest other row."""
        pool = self._pool
        empty = _beyond(to_other, self._row_fence)
        if not pool.has_model or not len(pool.labels):
            return Masses(np.zeros((len(rows), pool.class_count), np.float32), empty, 1 - empty)
        ignorance = (1 - empty) * self._distrust(rows)
        classes = pool.probabilities[rows]
        classes *= (1 - empty - ignorance)[:, None]
        return Masses(classes, empty, ignorance)

    def _distrust(self, rows: Indices) -> Floats:
        """1 - f."""
        to_labeled = self._pool.distance_to_labeled(rows)
        alone = _beyond(to_labeled, self._label_fence)
        if len(self._references) < LEAST_REFERENCES:
            return alone

        def regional(span: slice, tile: Floats) -> Floats:
            radii = self._radii(rows[span], tile)
            gaps = self._regional(_gap(to_labeled[span], radii), radii, tile)
            # A label well inside the row's own neighbourhood outweighs a lack of labels around it.
            unmatched = -np.expm1(-((2.5 * to_labeled[span] / radii) ** 2))
            return np.asarray(unmatched * expit(SLOPE * ((gaps - self._usual) / self._spread - MIDPOINT)))

        region = reduce_distances(self._pool.points[rows], self._points, regional, self._pool.run)
        return np.asarray(1 - (1 - alone) * (1 - np.concatenate(region)))

    def _nearest_labels(self) -> tuple[Floats, Floats]:
        """From each reference to the nearest labeled row, and from that row to the next distinct one."""
        pool = self._pool
        if not len(pool.labels):
            return np.full(len(self._points), FAR), np.full(len(self._points), FAR)
        distinct = np.unique(fingerprints(pool.labeled_features, pool.run), return_index=True)[1]
        labeled: Points = pool.labeled[np.sort(distinct)]
        found = reduce_distances(self._points, labeled, lambda _, tile: tile.argmin(axis=1), pool.run)
        closest, positions = np.unique(np.concatenate(found), return_inverse=True)
        spacing = np.minimum(nearest(labeled[closest], labeled, pool.run, skip=closest), FAR)
        return pool.distance_to_labeled(self._references), spacing[positions]

    def _radii(self, rows: Indices, tile: Floats) -> Floats:
        """The distance to the last of each row's neighbours. Takes the row itself out of `tile`."""
        prints = self._pool.fingerprints
        np.maximum(tile, TINY**2, out=tile)
        tile[prints[rows, None] == prints[self._references]] = FAR**2
        return np.sqrt(np.partition(tile, self._rank - 1, axis=1)[:, self._rank - 1], dtype=np.float64)

    def _regional(self, gaps: Floats, radii: Floats, tile: Floats) -> Floats:
        """Each row's gap, averaged with its neighbours'. Overwrites `tile`."""
        tile *= (-1 / (FADE * radii**2)).astype(tile.dtype)[:, None]
        tile += 1 + 1 / FADE
        weights = np.clip(tile, 0, 1, out=tile)
        around = weights @ self._gaps.astype(tile.dtype) / weights.sum(axis=1)
        return np.asarray(OWN_WEIGHT * gaps + (1 - OWN_WEIGHT) * around)


def _gap(to_labeled: Floats, radii: Floats) -> Floats:
    """The log distance to a label, less most of what a sparse neighbourhood explains."""
    return np.asarray(np.log(np.maximum(to_labeled, radii / 4)) - DENSITY_POWER * np.log(radii))


def _beyond(distances: Floats, fence: float) -> Floats:
    """Rises from 0 to 1, and is a half at the fence."""
    with np.errstate(divide="ignore"):
        return np.asarray(expit(STEEPNESS * np.log(np.minimum(distances, FAR) / max(fence, TINY))))
