"""From the caller's features to centred float32 in units of the data's scale.

The scale is the root-mean-square distance of rows from their mean. Dividing by it makes every default
independent of units, and centring keeps float32 distances right under large offsets.
"""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from querypick.strategies.arrays import Floats, Matrix
from querypick.strategies.errors import InvalidInput
from querypick.strategies.extremes import extreme_warning, swamped_column
from querypick.strategies.numerics.blocks import BLOCK_CELLS, spans
from querypick.strategies.run import Run

Scaling: TypeAlias = Literal["auto", "standard", "none"]

CENTRE_ROWS = 255
LARGEST_VALUE = 1e100  # squares of larger numbers would overflow when summed
FLOAT64_BLOCK = BLOCK_CELLS // 16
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
class Moments:
    """Column sums of the offsets from a centre, and of their squares. Partitions' moments add up."""

    rows: int
    sums: Floats
    squares: Floats

    @classmethod
    def of(cls, matrix: Matrix, centre: Floats, field: str, run: Run) -> "Moments":
        """Also refuses what is not a finite number, since this pass reads every cell anyway."""

        def measure(span: slice) -> Moments:
            with np.errstate(all="ignore"):
                offsets = np.subtract(matrix[span], centre, dtype=np.float64)
                squares = np.einsum("ij,ij->j", offsets, offsets)
            if not squares.max() < LARGEST_VALUE**2:
                _refuse_unusable(matrix[span], field, span.start)
            return cls(len(offsets), np.ones(len(offsets)) @ offsets, squares)

        def measure_all(group: slice) -> Moments:
            return sum(map(measure, blocks[group]), nothing)

        nothing = cls(0, np.zeros(len(centre)), np.zeros(len(centre)))
        blocks = spans(matrix.shape[0], matrix.shape[1], FLOAT64_BLOCK)
        return sum(run.map(measure_all, spans(len(blocks), 1, 16), "reading features"), nothing)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.rows + other.rows, self.sums + other.sums, self.squares + other.squares)

    @property
    def stds(self) -> Floats:
        return np.sqrt(np.maximum(self.squares / self.rows - (self.sums / self.rows) ** 2, 0))


@dataclass(frozen=True)
class Space:
    """The map x -> (x - centre) * factors. `scale` is in the units of the features after `scaling`."""

    centre: Floats
    factors: Floats
    scaling: Scaling
    scale: float
    warnings: tuple[str, ...] = ()

    @classmethod
    def fit(cls, centre: Floats, stds: Floats, scaling: Scaling) -> "Space":
        if scaling == "auto":
            scaling = "none" if shares_one_unit(stds) else "standard"
        units = np.where(stds > 0, stds, 1.0) if scaling == "standard" else np.ones(len(stds))
        scale = float(_rounded(np.sqrt(((stds / units) ** 2).sum()))) or 1.0
        return cls(centre, _rounded(1 / (units * scale)), scaling, scale)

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
                np.multiply(offsets, self.factors, out=output[span], casting="same_kind")
                output[span] += 0.0  # -0.0 would make equal rows hash apart

        blocks = spans(matrix.shape[0], matrix.shape[1], FLOAT64_BLOCK)
        run.map(convert, spans(len(blocks), 1, 16))
        return output


def centre_rows(rows: int) -> slice:
    """The evenly spaced rows whose median is the centre. Unlike a mean, no wild value can drag it."""
    return slice(None, None, -(-rows // CENTRE_ROWS))


def median_centre(sample: Floats) -> Floats:
    middle = np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
    return np.where(np.abs(middle) < LARGEST_VALUE / 2, middle, 0.0)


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
    moments = Moments.of(unlabeled, centre, "unlabeled", run) + Moments.of(labeled, centre, "labeled", run)
    space = Space.fit(centre, moments.stds, scaling)
    if (column := swamped_column(sample, centre, moments.stds, space.factors)) is not None:
        warning = extreme_warning(column, centre, unlabeled=unlabeled, labeled=labeled)
        space = replace(space, warnings=(warning,))
    return space.apply(unlabeled, run, overwrite=overwrite), space.apply(labeled, run), space


def _sparse_space(rows: Matrix, scaling: Scaling) -> Space:
    """Centres the columns that every row stores, such as a timestamp, since that fills no cell."""
    count, columns = rows.shape
    full = np.flatnonzero(np.bincount(rows.indices, minlength=columns) == count)
    centre = np.zeros(columns)
    centre[full] = median_centre(rows[centre_rows(count)][:, full].toarray())
    offsets = rows.data - centre[rows.indices]
    sums, squares = (np.bincount(rows.indices, offsets**power, columns).astype(float) for power in (1, 2))
    return Space.fit(centre, Moments(count, sums, squares).stds, scaling)


def _used_columns(unlabeled: Matrix, labeled: Matrix) -> tuple[Matrix, Matrix]:
    """Both matrices in canonical form, without the columns that hold nothing in either."""
    cleaned = []
    for field, given in (("unlabeled", unlabeled), ("labeled", labeled)):
        matrix = sparse.csr_array(given, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        for entry in np.flatnonzero(~(np.abs(matrix.data) < LARGEST_VALUE / 2))[:1]:
            row = int(np.searchsorted(matrix.indptr, entry, "right")) - 1
            raise _unusable(field, row, matrix.indices[entry], matrix.data[entry])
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


def _refuse_unusable(block: Floats, field: str, first_row: int) -> None:
    for row, column in np.argwhere(~(np.abs(block, dtype=np.float64) < LARGEST_VALUE / 2))[:1]:
        raise _unusable(field, first_row + row, column, block[row, column])


def _unusable(field: str, row: int, column: int, value: float) -> InvalidInput:
    shown = "NaN" if np.isnan(value) else f"{value:g}"
    need = f"below {LARGEST_VALUE / 2:g} in size" if np.isfinite(value) else "finite numbers"
    return InvalidInput(field, f"row {row}, column {column} is {shown}; features must be {need}")
