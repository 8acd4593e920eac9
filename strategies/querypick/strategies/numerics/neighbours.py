"""Exact nearest-neighbour distances.

A float32 matrix product finds each neighbour, and the distance is then measured directly. A row whose
neighbour is so close that rounding could have chosen the wrong one is searched again in float64.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.numerics.blocks import (
    Points,
    Runner,
    map_rows,
    row_width,
    spans,
    squared_distances,
    squared_norms,
)

TILE = 1024
TREE_MAX_COLUMNS = 7
TREE_MIN_TARGETS = 2048
# A squared distance under this share of the squared norm has only about three right digits.
DOUBTFUL = 1e-4
DIRECT_CELLS = 2**15  # up to this, measuring every pair is quicker than setting up a search

Found = tuple[Floats, Indices]
DistancesTo = Callable[[Points], Floats]


def nearest(
    points: Points, targets: Points, run: Runner, *, skip: Indices | None = None, stage: str | None = None
) -> Floats:
    """The distance from each point to its nearest target, or infinity if there is none.

    `skip` names one target for each point to leave out (itself), or -1.
    """
    if not len(points) or not len(targets):
        return np.full(len(points), np.inf)
    if skip is None and _suits_direct(points, targets):
        differences = points.values[:, None] - targets.values
        squared = np.einsum("ijk,ijk->ij", differences, differences).min(axis=1)
        return np.asarray(np.sqrt(squared, dtype=np.float64))
    if _suits_tree(targets) and len(points) >= TILE:
        return _search_tree(KDTree(targets.values), points, targets, skip, run)
    found = _search(points, targets, skip, run, stage, _quick_distances_from)
    return measure_found(points, targets, found, skip, run)


class MutualSearch:
    """Distances from points to their nearest other point, found on demand.

    Each product serves both its rows and its columns, so a searched point is never a target again.
    Searching a share q of the points costs q (1 - q/2) of the full product.
    """

    def __init__(self, points: Points, run: Runner) -> None:
        self._points = points
        self._run = run
        self._distances = np.full(len(points), np.nan)
        self._best = np.full(len(points), np.inf, np.float32)
        self._neighbour = np.arange(len(points))
        self._tree = KDTree(points.values) if _suits_tree(points) else None

    def distances(self, rows: Indices) -> Floats:
        new = np.unique(rows[np.isnan(self._distances[rows])], return_counts=True)[0]  # by sorting: quicker
        for span in spans(len(new), 1, 2 * TILE if self._tree is None else 64 * TILE):
            self._run.report("finding neighbours", span.start, len(new))
            self._settle(new[span])
        return self._distances[rows]

    def _settle(self, rows: Indices) -> None:
        points = self._points[rows].gathered()
        if self._tree is not None:
            self._distances[rows] = _search_tree(self._tree, points, self._points, rows, self._run)
        else:
            self._distances[rows] = measure_found(
                points, self._points, self._sweep(rows, points), rows, self._run
            )

    def _sweep(self, rows: Indices, points: Points) -> Indices:
        unsettled = np.flatnonzero(np.isnan(self._distances))
        distances_to = _quick_distances_from(points)

        def visit(span: slice) -> Found:
            columns = unsettled[span]
            tile = distances_to(self._points[columns])
            own = np.flatnonzero((rows >= columns[0]) & (rows <= columns[-1]))
            tile[own, np.searchsorted(columns, rows[own])] = np.inf
            if len(rows) < len(unsettled):  # else no later search could use the columns
                lowest = tile.min(axis=0)
                closer = np.flatnonzero(lowest < self._best[columns])
                self._best[columns[closer]] = lowest[closer]
                self._neighbour[columns[closer]] = rows[_column_minima(tile, lowest, closer)]
            best, position = _row_minima(tile)
            return best, columns[position]

        found = self._run.map(visit, spans(len(unsettled), max(len(rows), row_width(points.matrix))))
        return _closest([(self._best[rows], self._neighbour[rows]), *found])


def _suits_direct(points: Points, targets: Points) -> bool:
    is_dense = isinstance(points.matrix, np.ndarray) and isinstance(targets.matrix, np.ndarray)
    return is_dense and len(points) * len(targets) * points.matrix.shape[1] <= DIRECT_CELLS


def _suits_tree(targets: Points) -> bool:
    few_columns = not sparse.issparse(targets.matrix) and targets.matrix.shape[1] <= TREE_MAX_COLUMNS
    return few_columns and len(targets) >= TREE_MIN_TARGETS


def _search_tree(tree: KDTree, points: Points, targets: Points, skip: Indices | None, run: Runner) -> Floats:
    def query(span: slice) -> Indices:
        first, second = tree.query(points[span].values, k=2)[1].T
        return np.asarray(first if skip is None else np.where(first == skip[span], second, first))

    found = np.concatenate(run.map(query, spans(len(points), 1, 4 * TILE)))
    return np.sqrt(_paired(points, targets[found], run), dtype=np.float64)


def _search(
    points: Points,
    targets: Points,
    skip: Indices | None,
    run: Runner,
    stage: str | None,
    distances_from: Callable[[Points], DistancesTo],
) -> Indices:
    width = row_width(points.matrix)
    point_spans = spans(len(points), max(min(len(targets), TILE), width))
    target_spans = spans(len(targets), max(point_spans[0].stop, width))

    def visit(span: slice, distances_to: DistancesTo, columns: slice) -> Found:
        run.check()
        tile = distances_to(targets[columns])
        if skip is not None:
            own = np.flatnonzero((skip[span] >= columns.start) & (skip[span] < columns.stop))
            tile[own, skip[span][own] - columns.start] = np.inf
        best, position = _row_minima(tile)
        return best, position + columns.start

    def search_block(span: slice) -> Indices:
        work = partial(visit, span, distances_from(points[span]))
        # Threads go to whichever side has blocks to share.
        found = run.map(work, target_spans) if len(point_spans) == 1 else list(map(work, target_spans))
        return _closest(found)

    return np.concatenate(run.map(search_block, point_spans, stage))


def _row_minima(tile: Floats) -> Found:
    position = tile.argmin(axis=1)
    return tile[np.arange(len(tile)), position], position


def _column_minima(tile: Floats, lowest: Floats, columns: Indices) -> Indices:
    """The rows that hold `lowest` in these columns. For many, comparing all beats reading down each."""
    if len(columns) < tile.shape[1] // 16:
        return np.asarray(tile.T[columns].argmin(axis=1))
    rows, their_columns = np.divmod(np.flatnonzero(tile == lowest), tile.shape[1])
    first = np.full(tile.shape[1], len(tile))
    np.minimum.at(first, their_columns, rows)
    return first[columns]


def _closest(found: list[Found]) -> Indices:
    best, position = found[0]
    for other_best, other_position in found[1:]:
        position = np.where(other_best < best, other_position, position)
        best = np.minimum(best, other_best)
    return position


def measure_found(
    points: Points, targets: Points, found: Indices, skip: Indices | None, run: Runner
) -> Floats:
    """As `nearest`, given each point's nearest target by a float32 product."""
    squared = _paired(points, targets[found], run)
    doubtful = np.flatnonzero((squared > 0) & (squared < DOUBTFUL * points.norms))
    if len(doubtful) and len(targets) > 1:
        own = None if skip is None else skip[doubtful]
        again = _search(points[doubtful], targets, own, run, None, _precise_distances_from)
        squared[doubtful] = _paired(points[doubtful], targets[again], run)
    if skip is not None:
        squared[found == skip] = np.inf
    return np.sqrt(squared, dtype=np.float64)


def _paired(left: Points, right: Points, run: Runner) -> Floats:
    def measure(span: slice) -> Floats:
        return squared_norms(left[span].values - right[span].values)

    return map_rows(measure, len(left), row_width(left.matrix), run)


def _quick_distances_from(left: Points) -> DistancesTo:
    """As `squared_distances`, with the norms as two more columns of the product. That saves a fifth."""
    if not _repays_widening(left):
        return partial(squared_distances, left.gathered())
    wide_left = _as_left(left)
    return lambda right: np.asarray(wide_left @ _as_right(right).T)


def quick_distances_to(right: Points) -> DistancesTo:
    """The same, for many blocks on the left."""
    if not _repays_widening(right):
        return partial(squared_distances, right=right.gathered())
    wide_right = _as_right(right)
    return lambda left: np.asarray(_as_left(left) @ wide_right.T)


def _repays_widening(points: Points) -> bool:
    return not sparse.issparse(points.matrix) and len(points) >= 4 * points.matrix.shape[1]


def _as_left(points: Points) -> Floats:
    return np.column_stack([points.values * -2, points.norms, np.ones_like(points.norms)])


def _as_right(points: Points) -> Floats:
    return np.column_stack([points.values, np.ones_like(points.norms), points.norms])


def _precise_distances_from(left: Points) -> DistancesTo:
    precise = Points.of(left.values.astype(np.float64))
    return lambda right: squared_distances(precise, Points.of(right.values.astype(np.float64)))
