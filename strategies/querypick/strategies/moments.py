"""Each column's centre, mean and spread, measured a block at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from querypick.strategies.arrays import Floats, Indices, Matrix
from querypick.strategies.errors import InvalidInput
from querypick.strategies.extremes import far_cells, far_limits, worth_setting_aside
from querypick.strategies.numerics.blocks import BLOCK_CELLS, spans
from querypick.strategies.run import Run

CENTRE_ROWS = 255
LARGEST_VALUE = 1e100  # squares of larger numbers would overflow when summed
FLOAT64_BLOCK = BLOCK_CELLS // 16


@dataclass(frozen=True)
class Moments:
    """Column sums of the offsets from a centre, and of their squares. Partitions' moments add up."""

    rows: int
    sums: Floats
    squares: Floats
    far: Indices | int = 0  # how many of each column's values were left out

    @classmethod
    def of(
        cls, matrix: Matrix, centre: Floats, field: str, run: Run, limits: Floats | None = None
    ) -> "Moments":
        """Leaves out offsets past `limits`. Refuses what is not a finite number, as it reads every cell."""

        def measure(span: slice) -> Moments:
            far: Indices | int = 0
            with np.errstate(all="ignore"):
                offsets = np.subtract(matrix[span], centre, dtype=np.float64)
                if limits is not None:
                    beyond = far_cells(offsets, limits)
                    offsets[beyond], far = 0, beyond.sum(axis=0)
                squares = np.einsum("ij,ij->j", offsets, offsets)
            if not squares.max() < LARGEST_VALUE**2:
                _refuse_unusable(matrix[span], field, span.start)
            return cls(len(offsets), np.ones(len(offsets)) @ offsets, squares, far)

        def measure_all(group: slice) -> Moments:
            return sum(map(measure, blocks[group]), nothing)

        nothing = cls(0, np.zeros(len(centre)), np.zeros(len(centre)))
        blocks = spans(matrix.shape[0], matrix.shape[1], FLOAT64_BLOCK)
        return sum(run.map(measure_all, spans(len(blocks), 1, 16), "reading features"), nothing)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.rows + other.rows, self.sums + other.sums, self.squares + other.squares, self.far + other.far
        )

    def trimmed_to(self, near: "Moments") -> "Moments":
        """Takes the moments without far values in each column where that is called for."""
        few = worth_setting_aside(np.divide(near.far, self.rows), self.stds, near.stds)
        sums, squares = np.where(few, near.sums, self.sums), np.where(few, near.squares, self.squares)
        return Moments(self.rows, sums, squares, near.far * few)

    @property
    def means(self) -> Floats:
        return np.asarray(self.sums / np.maximum(self.rows - self.far, 1))

    @property
    def stds(self) -> Floats:
        variances = self.squares / np.maximum(self.rows - self.far, 1) - self.means**2
        return np.asarray(np.sqrt(np.maximum(variances, 0)))


def without_far_values(
    moments: Moments, sample: Floats, centre: Floats, measure: Callable[[Floats], Moments]
) -> Moments:
    """Measures the rows again within limits, in the rare case that the sample shows a need."""
    limits = far_limits(sample, centre, moments.stds)
    return moments.trimmed_to(measure(limits)) if np.isfinite(limits).any() else moments


def centre_rows(rows: int) -> slice:
    """The evenly spaced rows whose median is the centre. Unlike a mean, no wild value can drag it."""
    return slice(None, None, -(-rows // CENTRE_ROWS))


def median_centre(sample: Floats) -> Floats:
    middle = np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
    return np.where(np.abs(middle) < LARGEST_VALUE / 2, middle, 0.0)


def _refuse_unusable(block: Floats, field: str, first_row: int) -> None:
    for row, column in np.argwhere(~(np.abs(block, dtype=np.float64) < LARGEST_VALUE / 2))[:1]:
        raise unusable(field, first_row + row, column, block[row, column])


def unusable(field: str, row: int, column: int, value: float) -> InvalidInput:
    shown = "NaN" if np.isnan(value) else f"{value:g}"
    need = f"below {LARGEST_VALUE / 2:g} in size" if np.isfinite(value) else "finite numbers"
    return InvalidInput(field, f"row {row}, column {column} is {shown}; features must be {need}")
