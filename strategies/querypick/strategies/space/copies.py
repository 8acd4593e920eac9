"""Finding exact copies among rows, in one pass."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from querypick.strategies.numerics.arrays import Floats, Hashes, Mask, Matrix
from querypick.strategies.numerics.blocks import BLOCK_CELLS, row_width, spans
from querypick.strategies.numerics.constants import by_width
from querypick.strategies.run import Run

MOST_TABLE_BITS = 22


def fingerprints(matrix: Matrix, run: Run) -> Hashes:
    """A 64-bit multilinear hash of each float32 row. Equal rows agree, wherever they stand."""
    weights = _weights(matrix.shape[1])

    def words(values: Floats) -> Hashes:
        bits = values.view(np.uint32)
        # Round numbers end in zero bits, which would waste the low half of each product.
        mixed = bits >> np.uint32(16)
        mixed ^= bits
        return mixed.astype(np.uint64)

    return multilinear_hashes(matrix, words, weights, run, BLOCK_CELLS // 8)


@by_width
def _weights(columns: int) -> Hashes:
    return Run().lottery(np.arange(columns), "fingerprint") | np.uint64(1)


def multilinear_hashes(
    matrix: Matrix, words: Callable[[Floats], Matrix], weights: Matrix, run: Run, cells: int = BLOCK_CELLS
) -> Hashes:
    """Each row's `words` times `weights`, wrapping round."""

    def hash_block(span: slice) -> Hashes:
        block = matrix[span]
        if sparse.issparse(block):
            block = sparse.csr_array((words(block.data), block.indices, block.indptr), block.shape)
            return np.asarray(block @ weights[: block.shape[1]])
        block = words(block)
        return np.asarray(np.einsum("ij,j->i", block, weights[: block.shape[1]]))

    blocks = spans(matrix.shape[0], row_width(matrix), cells)
    return np.concatenate([np.empty(0, np.uint64), *run.map(hash_block, blocks)])


def repeated(hashes: Hashes) -> Mask:
    """Which entries occur more than once."""
    ordered = np.sort(hashes)
    return among(hashes, ordered[1:][ordered[1:] == ordered[:-1]])


def among(hashes: Hashes, others: Hashes) -> Mask:
    """Which entries occur in `others`. Unlike `numpy.isin`, this sorts only the smaller side.

    A table of the others' leading bits first rules out most entries, at a tenth of the cost of a search.
    """
    if not len(others):
        return np.zeros(len(hashes), bool)
    bits = min(len(others).bit_length() + 6, MOST_TABLE_BITS)
    table, shift = np.zeros(1 << bits, bool), np.uint64(64 - bits)
    table[(others >> shift).view(np.int64)] = True
    found = table.take((hashes >> shift).view(np.int64))
    others, possible = np.sort(others), hashes[found]
    found[found] = others[np.searchsorted(others[:-1], possible)] == possible
    return found
