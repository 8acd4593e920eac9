"""Distances, kernels and inner products, a block at a time, on dense or sparse rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
from scipy import sparse

from querypick.strategies.numerics.arrays import Floats, Indices, Matrix
from querypick.strategies.numerics.once import once
from querypick.strategies.numerics.products import ColumnIndex

Item = TypeVar("Item")
Output = TypeVar("Output")
BLOCK_CELLS = 1 << 20  # 4 MiB of float32: large enough for BLAS, and small enough to stay in cache
# Below this exponent, products of kernel values are denormal, and a hundred times slower.
LOWEST_EXPONENT = -40.0


class Runner(Protocol):
    """Threads, cancellation and progress, as `Run` gives them."""

    @property
    def cancelled(self) -> bool: ...

    def check(self) -> None: ...

    def report(self, stage: str, done: int, total: int) -> None: ...

    def map(
        self, work: Callable[[Item], Output], items: Sequence[Item], stage: str | None = None
    ) -> list[Output]: ...


def spans(rows: int, width: int, cells: int = BLOCK_CELLS) -> list[slice]:
    """Cuts `rows` rows, each needing `width` numbers, into blocks of about `cells` numbers."""
    step = max(1, cells // max(1, width))
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def row_width(matrix: Matrix) -> int:
    """The numbers stored for an average row."""
    return int(matrix.nnz // max(1, matrix.shape[0]) + 1 if sparse.issparse(matrix) else matrix.shape[1])


def map_rows(work: Callable[[slice], Floats], rows: int, width: int, run: Runner) -> Floats:
    """Stacks `work` over all blocks of rows, without holding the output twice."""
    first, *rest = spans(rows, width, BLOCK_CELLS // 4) or [slice(0, 0)]
    head = work(first)
    if not rest:
        return head
    output = np.empty((rows, *head.shape[1:]), head.dtype)
    output[first] = head

    def fill(span: slice) -> None:
        output[span] = work(span)

    run.map(fill, rest)
    return output


def stack(upper: Matrix, lower: Matrix) -> Matrix:
    return sparse.vstack([upper, lower], "csr") if sparse.issparse(upper) else np.vstack([upper, lower])


def inner(left: Matrix, right: Matrix) -> Floats:
    """The dense matrix of inner products between the rows of `left` and of `right`."""
    if sparse.issparse(left) and sparse.issparse(right):
        return ColumnIndex(right).inner(left)
    return np.asarray(left @ right.T)


def squared_norms(matrix: Matrix) -> Floats:
    if sparse.issparse(matrix):
        rows = matrix.tocsr()
        filled, norms = np.flatnonzero(np.diff(rows.indptr)), np.zeros(rows.shape[0], rows.dtype)
        norms[filled] = np.add.reduceat(np.square(rows.data), rows.indptr[filled])
        return norms
    return np.asarray(np.einsum("ij,ij->i", matrix, matrix))


@dataclass(frozen=True)
class Points:
    """Rows of a matrix with their squared norms. A subset copies nothing until it is read."""

    matrix: Matrix
    norms: Floats
    rows: Indices | None = None

    @classmethod
    def of(cls, matrix: Matrix) -> "Points":
        return cls(matrix, squared_norms(matrix))

    def __len__(self) -> int:
        return len(self.norms)

    def __getitem__(self, which: slice | Indices) -> "Points":
        if self.rows is not None:
            return Points(self.matrix, self.norms[which], self.rows[which])
        if isinstance(which, slice):
            return Points(self.matrix[which], self.norms[which])
        return Points(self.matrix, self.norms[which], which)

    @property
    def values(self) -> Matrix:
        return self.matrix if self.rows is None else self.matrix[self.rows]

    def gathered(self) -> "Points":
        """The same points in one piece, for rows that will be read many times."""
        return self if self.rows is None else Points(self.values, self.norms)

    @once
    def by_column(self) -> ColumnIndex:
        """Of sparse points, times -2 as a squared distance needs them."""
        return ColumnIndex(self.values * -2)


def squared_distances(left: Points, right: Points) -> Floats:
    """By the dot-product expansion: off by about 1e-7 of the squared norms, so it can be negative."""
    if sparse.issparse(left.matrix) and sparse.issparse(right.matrix):
        tile = right.by_column.inner(left.values)
    elif len(left) <= len(right):
        tile = inner(left.values * -2, right.values)
    else:
        tile = inner(left.values, right.values * -2)
    tile += right.norms
    tile += left.norms[:, None]
    return tile


def rbf(squared: Floats, width: float) -> Floats:
    """exp(-squared / width^2), in place."""
    squared *= -1 / width**2
    np.clip(squared, LOWEST_EXPONENT, 0, out=squared)
    return np.exp(squared, out=squared)


def reduce_distances(
    points: Points,
    targets: Points,
    reduce: Callable[[slice, Floats], Output],
    run: Runner,
    stage: str | None = None,
) -> list[Output]:
    """Calls `reduce(span, tile)` with the squared distances from each block of points to all targets.

    `reduce` may overwrite the tile. Meant for targets in the thousands; `nearest` takes any number.
    """
    targets = targets.gathered()
    width = min(max(len(targets), row_width(points.matrix)), BLOCK_CELLS // 64)
    return run.map(
        lambda span: reduce(span, squared_distances(points[span], targets)), spans(len(points), width), stage
    )


def rbf_sums(points: Points, targets: Points, width: float, run: Runner, dtype: type) -> Floats:
    """For each point, the sum of its kernel with all targets."""
    sums = reduce_distances(points, targets, lambda _, tile: rbf(tile, width).sum(axis=1, dtype=dtype), run)
    return np.concatenate([np.empty(0, dtype), *sums])


@dataclass(frozen=True, eq=False)
class Offsets:
    """Rows less their mean. It is taken out of each product, not out of the rows, so those can be sparse."""

    matrix: Matrix
    mean: Floats

    def __getitem__(self, rows: slice | Indices) -> "Offsets":
        return Offsets(self.matrix[rows], self.mean)

    def in_float64(self) -> "Offsets":
        return Offsets(self.matrix.astype(np.float64), self.mean.astype(np.float64))

    def inner(self, other: "Offsets") -> Floats:
        products = inner(self.matrix, other.matrix)
        products -= self._along[:, None]
        products -= other._along
        return products

    def squared_norms(self, run: Runner) -> Floats:
        def measure(span: slice) -> Floats:
            block = self[span]
            return np.maximum(squared_norms(block.matrix) - 2 * block._along, 0)

        return map_rows(measure, self.matrix.shape[0], row_width(self.matrix), run)

    @once
    def _along(self) -> Floats:
        return np.asarray(self.matrix @ self.mean - self.mean @ self.mean / 2)


Embedding = Callable[[Points], Points]


def identity(points: Points) -> Points:
    return points.gathered()
