"""Inner products of sparse rows."""

import numpy as np

from querypick.strategies.numerics.arrays import Floats, Matrix

COMMON_SHARE = 0.08  # of the rows; BLAS is quicker on a column that more of them fill
LEAST_ROWS = 256  # fewer do not repay setting those columns apart


class ColumnIndex:
    """Sparse rows, stored by column for many products.

    A few common words make nearly every pair of texts overlap, and so fill a sparse product. Their columns
    are multiplied as dense ones, which leaves the product of the others sparse.
    """

    def __init__(self, rows: Matrix) -> None:
        by_column = rows.T.tocsr(copy=True)
        count, filled = rows.shape[0], np.diff(by_column.indptr)
        self._is_common = is_common = filled > (COMMON_SHARE * count if count >= LEAST_ROWS else count)
        self._common = np.flatnonzero(is_common)
        self._dense, self._rare = None, by_column
        if len(self._common):
            self._dense = by_column[self._common].toarray()
            by_column.data[np.repeat(is_common, filled)] = 0
            by_column.eliminate_zeros()

    def inner(self, left: Matrix) -> Floats:
        """The dense matrix of inner products between the rows of `left` and these."""
        rare = left @ self._rare
        if self._dense is None:
            return np.asarray(rare.toarray())
        left = left.tocsr()
        entries = np.flatnonzero(self._is_common[left.indices])
        common = np.zeros((left.shape[0], len(self._common)), left.dtype)
        rows = np.searchsorted(left.indptr, entries, "right") - 1
        common[rows, np.searchsorted(self._common, left.indices[entries])] = left.data[entries]
        products = rare.toarray()
        products += common @ self._dense
        return np.asarray(products)
