"""Proves that points have no neighbour within a radius, for less than finding their neighbours would cost.

A distance along a few principal directions never exceeds the true one. So a thin product clears nearly all
pairs, and the rest are measured one by one. The smaller the radius, the fewer directions it takes.
"""

import numpy as np
from scipy import sparse

from querypick.strategies.numerics.arrays import Floats, Indices, Mask
from querypick.strategies.numerics.blocks import (
    Points,
    Runner,
    map_rows,
    spans,
    squared_distances,
    squared_norms,
)

LEAST_POINTS = 16_384
LEAST_COLUMNS, MOST_COLUMNS = 32, 1536
DEPTHS = (6, 10, 14, 18, 22, 30, 38, 46, 62, 78, 94, 126)  # with two more columns, they suit BLAS
BLOCK = 1024
DIRECTION_ROWS = 32_768
PROBE_ROWS = 128
PAIR_COST = 60  # of measuring one pair by itself, over its share of a matrix product

Bounds = list[tuple[Indices, Floats]]  # on the squared distances of the points at these positions


def suits_screening(points: Points) -> bool:
    return not sparse.issparse(points.matrix) and _is_large(len(points), points.matrix.shape[1])


def screening_bytes(rows: int, columns: int) -> int:
    """For the projected points, and for finding the directions."""
    return rows * (4 * _depths(columns)[-1] + 80) + 36 * columns**2 if _is_large(rows, columns) else 0


def _is_large(rows: int, columns: int) -> bool:
    return rows >= LEAST_POINTS and LEAST_COLUMNS <= columns <= MOST_COLUMNS


def _depths(columns: int) -> list[int]:
    return [depth for depth in DEPTHS if depth <= 0.75 * columns]


def clearances(points: Points, radii: Floats, is_target: Mask, run: Runner) -> Floats:
    """For each point, a lower bound on the distance to any other that is a target, up to its radius.

    Targets take turns from the widest radius down, and each meets only the later ones: a pair that the wider
    radius clears is clear for both.
    """
    order = np.lexsort((-radii, is_target))
    first_target = len(points) - int(is_target.sum())
    screen = _Screen(points[order], np.square(radii[order]), run)
    blocks = [
        slice(start + span.start, start + span.stop)
        for start, group in ((0, ~is_target), (first_target, is_target))
        for span in spans(int(np.count_nonzero(radii[group])), 1, BLOCK)
    ]
    for done, block in enumerate(blocks):
        run.report("ruling out neighbours", done, len(blocks))
        screen.clear(block, max(block.start, first_target))
    found = np.empty(len(points))
    found[order] = np.sqrt(np.maximum(screen.squared, 0))
    return found


class _Screen:
    def __init__(self, points: Points, squared_radii: Floats, run: Runner) -> None:
        self._points, self._limits, self._run = points, squared_radii, run
        self.squared = squared_radii.copy()
        columns: int = points.matrix.shape[1]
        self._columns = columns
        self._depths = _depths(columns)
        # Covers float32's rounding in a squared distance, as a share of the two squared norms.
        self._slack = columns * 2.0**-20
        directions = _principal_directions(points, run)[:, : self._depths[-1]]
        # Two leading columns let one product give a squared distance less the squared radius.
        widened = np.pad(directions, ((0, 0), (2, 0)))
        self._projected = map_rows(lambda span: points[span].values @ widened, len(points), columns, run)
        self._projected[:, 0] = 1
        self._depth = 0  # for which the second column holds the squared norms

    def clear(self, block: slice, start: int) -> None:
        """Lowers `squared` for the block and the points from `start` on, where a pair is within a radius."""
        own, later = self._points[block].gathered(), slice(start, None)
        depth = self._best_depth(block, start)
        if depth and depth != self._depth:
            self._projected[later, 1], self._depth = self._norms(later, depth), depth
        left = self._left(block, depth)

        def visit(span: slice) -> Bounds:
            tile = slice(start + span.start, start + span.stop)
            if depth:
                close = left @ self._projected[tile, : depth + 2].T < 0
                if PAIR_COST * np.count_nonzero(close) < close.size:
                    return self._by_pair(own, block, tile, close)
            return self._in_full(own, block, tile)

        for bounds in self._run.map(visit, spans(len(self._points) - start, 1, BLOCK)):
            for positions, squared in bounds:
                np.minimum.at(self.squared, positions, squared)

    def _best_depth(self, block: slice, start: int) -> int:
        """The number of directions that costs least on a few targets, or 0 if none beats a full product."""
        probes = np.linspace(start, len(self._points) - 1, PROBE_ROWS + 1).astype(np.intp)[1:]

        def cost(depth: int) -> float:
            right = self._projected[probes, : depth + 2]
            right[:, 1] = self._norms(probes, depth)
            close = self._left(block, depth) @ right.T < 0
            return depth + PAIR_COST * self._columns * float(np.count_nonzero(close) / close.size)

        best, least = 0, float(self._columns)
        for depth in self._depths:
            if depth < least and (found := cost(depth)) < least:
                best, least = depth, found
        return best

    def _norms(self, rows: slice | Indices, depth: int) -> Floats:
        norms = squared_norms(self._projected[rows, 2 : depth + 2])
        return np.asarray(norms - self._slack * self._points.norms[rows])

    def _left(self, block: slice, depth: int) -> Floats:
        left = self._projected[block, : depth + 2] * -2
        left[:, 0], left[:, 1] = self._norms(block, depth) - self._limits[block], 1
        return left

    def _by_pair(self, own: Points, block: slice, tile: slice, close: Mask) -> Bounds:
        rows, columns = np.divmod(np.flatnonzero(close), close.shape[1])
        distinct = rows + block.start != columns + tile.start
        rows, columns = rows[distinct], columns[distinct] + tile.start

        def measure(span: slice) -> Floats:
            return squared_norms(own.values[rows[span]] - self._points[columns[span]].values)

        parts = map(measure, spans(len(rows), 8 * self._columns))
        squared = np.concatenate([np.empty(0), *parts]) * (1 - self._slack)
        within = squared < self._limits[rows + block.start]
        return [(rows[within] + block.start, squared[within]), (columns[within], squared[within])]

    def _in_full(self, own: Points, block: slice, tile: slice) -> Bounds:
        left, right = (
            Points(side.values, side.norms * (1 - self._slack)) for side in (own, self._points[tile])
        )
        squared = squared_distances(left, right)
        if tile.start == block.start:
            np.fill_diagonal(squared, np.inf)
        return [(np.r_[span], squared.min(axis).astype(float)) for span, axis in ((block, 1), (tile, 0))]


def _principal_directions(points: Points, run: Runner) -> Floats:
    """As columns, the widest first. They need only be orthonormal for the bounds to hold."""
    sample = points[:: -(-len(points) // DIRECTION_ROWS)]
    columns = points.matrix.shape[1]
    scatter = np.zeros((columns, columns))
    for span in spans(len(sample), columns):
        run.check()
        rows = sample[span].values
        scatter += rows.T @ rows
    return np.asarray(np.linalg.eigh(scatter)[1][:, ::-1], np.float32)
