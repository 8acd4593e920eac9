"""A view of the rows that lies between their directions and their places."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from querypick.strategies.numerics.arrays import Floats, Matrix
from querypick.strategies.numerics.blocks import Points, squared_norms
from querypick.strategies.space.far_values import FAR_ROW


@dataclass(frozen=True)
class UnitSphere:
    """Maps x to the unit vector along (x - centroid, height).

    A small height gives the cosine distance about the centroid, which is what a linear model with few labels
    sees. A large one gives distances in proportion to the Euclidean ones.
    """

    centroid: Floats | None  # sparse rows take the origin, and so stay sparse
    height: float

    @classmethod
    def fit(cls, sample: Points, height: float) -> "UnitSphere":
        if sparse.issparse(sample.matrix):
            return cls(None, height)
        near = sample.values[sample.norms <= max(FAR_ROW**2, sample.norms.min())]
        return cls(near.mean(axis=0, dtype=np.float64).astype(np.float32), height)

    def __call__(self, points: Points) -> Points:
        offsets = points.values if self.centroid is None else points.values - self.centroid
        squared = squared_norms(offsets)[:, None]
        lengths = np.sqrt(squared + self.height**2)
        # height / length - 1: the shift changes no distance, and keeps float32's digits for what varies.
        drop = -squared / (lengths * (lengths + self.height))
        if self.centroid is None:
            return Points.of(_scaled_and_widened(offsets, 1 / lengths[:, 0], drop[:, 0]))
        mapped = np.empty((len(offsets), offsets.shape[1] + 1), offsets.dtype)
        np.divide(offsets, lengths, out=mapped[:, :-1])
        mapped[:, -1:] = drop
        return Points.of(mapped)


def _scaled_and_widened(rows: Matrix, factors: Floats, last: Floats) -> Matrix:
    """Sparse rows times their factors, with one more column. `hstack` is slow even for one row."""
    (count, columns), ends = rows.shape, rows.indptr[1:]
    data = np.insert(rows.data * np.repeat(factors, np.diff(rows.indptr)), ends, last)
    indptr = rows.indptr + np.arange(count + 1, dtype=rows.indptr.dtype)
    return sparse.csr_array((data, np.insert(rows.indices, ends, columns), indptr), (count, columns + 1))
