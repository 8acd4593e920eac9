"""From the caller's features to centred float32 in units of the data's scale.

The scale is the root-mean-square distance of rows from their mean, a few far values aside. Dividing by it
makes every default independent of units, and centring keeps float32 distances right under large offsets.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from querypick.strategies.arrays import Floats, Matrix
from querypick.strategies.extremes import LONGEST_REACH, STANDARD_REACH, soften
from querypick.strategies.moments import (
    FLOAT64_BLOCK,
    LARGEST_VALUE,
    Moments,
    centre_rows,
    median_centre,
    unusable,
    without_far_values,
)
from querypick.strategies.numerics.blocks import spans
from querypick.strategies.run import Run

Scaling: TypeAlias = Literal["auto", "standard", "none"]

SMALL_SPARSE_CELLS = 1 << 21


def shares_one_unit(stds: Floats) -> bool:
    """Whether columns with these spreads look like one space (embeddings, components, pixels)."""
    stds = stds[stds > 0]
    if len(stds) < 2:
        return True
    if len(stds) >= 8 and _descending(stds):
        return True
    if len(stds) < 32:
        return bool(stds.max() <= 4 * stds.min())
    # Wide spaces have nearly dead columns (an image's border), and the widest have a few loud ones.
    return bool(stds.max() <= (4 if len(stds) < 128 else 30) * np.median(stds))


def _descending(stds: Floats) -> bool:
    """Principal components fall steadily, give or take the noise of a sample."""
    steps = stds[1:] / stds[:-1]
    return bool(steps.max() < 1.15 and steps.min() > 0.2)


@dataclass(frozen=True)
class Space:
    """The map x -> (x - centre) * factors. `scale` is in the units of the features after `scaling`."""

    centre: Floats
    factors: Floats
    scaling: Scaling
    scale: float
    mean: Floats  # of all rows, after the map
    reach: Floats  # the offsets past which the map flattens; infinite in a column with no far values

    @classmethod
    def fit(cls, centre: Floats, moments: Moments, scaling: Scaling) -> "Space":
        stds = moments.stds
        if scaling == "auto":
            scaling = "none" if shares_one_unit(stds) else "standard"
        units = np.where(stds > 0, stds, 1.0) if scaling == "standard" else np.ones(len(stds))
        scale = float(_rounded(np.sqrt(((stds / units) ** 2).sum()))) or 1.0
        factors = _rounded(1 / (units * scale))
        lengths = STANDARD_REACH * _rounded(units) if scaling == "standard" else LONGEST_REACH * scale
        reach = np.where(moments.far, lengths, np.inf)
        return cls(centre, factors, scaling, scale, (moments.means * factors).astype(np.float32), reach)

    def apply(self, matrix: Matrix, run: Run, *, overwrite: bool = False) -> Matrix:
        if sparse.issparse(matrix):
            offsets = matrix.data - self.centre[matrix.indices]  # only full columns have a centre
            data = (offsets * self.factors[matrix.indices]).astype(np.float32)
            return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
        in_place = overwrite and matrix.dtype == np.float32 and matrix.flags.carray
        output = matrix if in_place else np.empty(matrix.shape, np.float32)

        def convert(group: slice) -> None:
            for span in blocks[group]:
                offsets = np.subtract(matrix[span], self.centre, dtype=np.float64)
                soften(offsets, self.reach)
                np.multiply(offsets, self.factors, out=output[span], casting="same_kind")
                output[span] += 0.0  # -0.0 would make equal rows hash apart

        blocks = spans(matrix.shape[0], matrix.shape[1], FLOAT64_BLOCK)
        run.map(convert, spans(len(blocks), 1, 16))
        return output


def normalise(
    unlabeled: Matrix, labeled: Matrix, scaling: Scaling, run: Run, *, overwrite: bool = False
) -> tuple[Matrix, Matrix, Space]:
    if sparse.issparse(unlabeled):
        unlabeled, labeled = _used_columns(unlabeled, sparse.csr_array(labeled))
        both = sparse.vstack([unlabeled, labeled], "csr")
        if scaling == "auto":
            scaling = "none" if shares_one_unit(_typical_entries(both)) else "standard"
        # Sparse storage pays only while most cells are empty, and dense rows can be centred.
        if both.shape[0] * both.shape[1] > max(SMALL_SPARSE_CELLS, 4 * both.nnz):
            space = _sparse_space(both, scaling)
            return space.apply(unlabeled, run), space.apply(labeled, run), space
        unlabeled = unlabeled.toarray()
    if sparse.issparse(labeled):
        labeled = labeled.toarray()
    sample = unlabeled[centre_rows(len(unlabeled))]
    centre = median_centre(sample)

    def measure(limits: Floats | None = None) -> Moments:
        of_pool = Moments.of(unlabeled, centre, "unlabeled", run, limits)
        return of_pool + Moments.of(labeled, centre, "labeled", run, limits)

    space = Space.fit(centre, without_far_values(measure(), sample, centre, measure), scaling)
    return space.apply(unlabeled, run, overwrite=overwrite), space.apply(labeled, run), space


def _sparse_space(rows: Matrix, scaling: Scaling) -> Space:
    """Centres the columns that every row stores, such as a timestamp, since that fills no cell."""
    count, columns = rows.shape
    full = np.flatnonzero(np.bincount(rows.indices, minlength=columns) == count)
    centre = np.zeros(columns)
    centre[full] = median_centre(rows[centre_rows(count)][:, full].toarray())
    offsets = rows.data - centre[rows.indices]
    sums, squares = (np.bincount(rows.indices, offsets**power, columns).astype(float) for power in (1, 2))
    return Space.fit(centre, Moments(count, sums, squares), scaling)


def _used_columns(unlabeled: Matrix, labeled: Matrix) -> tuple[Matrix, Matrix]:
    """Both matrices in canonical form, without the columns that hold nothing in either."""
    cleaned = []
    for field, given in (("unlabeled", unlabeled), ("labeled", labeled)):
        matrix = sparse.csr_array(given, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        for entry in np.flatnonzero(~(np.abs(matrix.data) < LARGEST_VALUE / 2))[:1]:
            row = int(np.searchsorted(matrix.indptr, entry, "right")) - 1
            raise unusable(field, row, matrix.indices[entry], matrix.data[entry])
        cleaned.append(matrix)
    used = np.unique(np.concatenate([matrix.indices for matrix in cleaned]))
    first, second = (
        sparse.csr_array(
            # scikit-learn's trees take only 32-bit indices.
            (
                matrix.data,
                np.searchsorted(used, matrix.indices).astype(np.int32),
                matrix.indptr.astype(np.int32),
            ),
            (matrix.shape[0], max(1, len(used))),
        )
        for matrix in cleaned
    )
    return first, second


def _typical_entries(matrix: Matrix) -> Floats:
    """Each column's root-mean-square entry. Its spread would tell how rare it is, and not its unit."""
    counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    return np.sqrt(np.bincount(matrix.indices, matrix.data**2, matrix.shape[1]) / np.maximum(counts, 1))


def _rounded(values: Floats) -> Floats:
    """To 24 bits, so that the order in which sums were taken leaves no trace."""
    mantissas, exponents = np.frexp(values)
    return np.asarray(np.ldexp(mantissas.astype(np.float32).astype(np.float64), exponents))
