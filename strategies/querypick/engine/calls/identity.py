"""Hashes of rows as they were sent, which stay the same whether a row is labeled yet or not.

Stored receipts hold them, so none of this may change without a new receipt version.
"""

from hashlib import blake2b
from typing import Any

import numpy as np
from scipy import sparse

from querypick.engine.goals.ledger import hash_texts
from querypick.engine.query import is_table
from querypick.strategies.numerics.arrays import Floats, Hashes, Matrix
from querypick.strategies.numerics.blocks import spans
from querypick.strategies.run import Run
from querypick.strategies.space.copies import fingerprints


def hash_rows(rows: Matrix, run: Run) -> Hashes:
    """Of a matrix, or of a table whatever the order of its columns. Numbers count as float32."""
    if is_table(rows):
        hashes = np.zeros(len(rows), np.uint64)
        for name, cells in rows.items():
            run.check()
            hashes += Run().lottery(_hash_cells(cells) ^ hash_texts([str(name)]), "cell")
        return hashes
    if sparse.issparse(rows):
        return fingerprints(sparse.csr_array(rows, dtype=np.float32), run)
    rows, serial = rows.reshape(len(rows), -1), Run(threads=1)
    blocks = spans(len(rows), rows.shape[1])
    return np.concatenate(run.map(lambda span: fingerprints(_single(rows[span]), serial), blocks))


def hash_guesses(classes: Hashes, confidence: Floats) -> Hashes:
    """Of rows that are known only by a model's label and its confidence."""
    return Run().lottery(classes ^ _single(confidence).view(np.uint32), "guess")


def _single(numbers: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.ascontiguousarray(numbers, np.float32)


def _hash_cells(cells: Any) -> Hashes:
    """A cell is the same as a number and as its text, since a column's type can change with its rows."""
    import pandas as pd

    if cells.dtype.kind in "fiu":
        return _hash_numbers(cells.to_numpy(np.float64, na_value=np.nan))
    codes, values = pd.factorize(cells)
    texts = list(map(_spell, values.tolist()))
    numbers = pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce").to_numpy(np.float64)
    is_text = np.isnan(numbers) & np.array(list(map(bool, texts)), bool)
    hashes = np.where(is_text, hash_texts(texts), _hash_numbers(numbers))
    return np.asarray(np.append(hashes, _hash_numbers(np.array([np.nan])))[codes])


def _spell(cell: object) -> str:
    return f"image {blake2b(cell).hexdigest()}" if isinstance(cell, bytes) else str(cell).strip()


def _hash_numbers(numbers: Floats) -> Hashes:
    return np.where(np.isnan(numbers), 1, (_single(numbers) + np.float32(0)).view(np.uint32)).astype(
        np.uint64
    )
