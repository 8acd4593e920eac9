"""Finds a value so extreme that it sets the data's scale, beside which all other rows look alike."""

import numpy as np

from querypick.strategies.arrays import Floats, Matrix

EXTREME = 5
LEAST_VALUES = 10
MOST_COLUMNS = 512


def swamped_column(sample: Floats, centre: Floats, stds: Floats, factors: Floats) -> int | None:
    """A column that counts in distances, and owes its spread to a few values.

    Its spread is set against the offset that nine in ten sampled values stay within, and weighted by its part
    in the scale. Offsets of 0 are left out, so that a column which is seldom filled is not taken for one.
    """
    parts = stds * factors
    columns = np.argsort(-parts, kind="stable")[:MOST_COLUMNS]
    sizes = np.sort(np.abs(sample[:, columns] - centre[columns]), axis=0)
    filled = np.count_nonzero(sizes, axis=0)
    usual = sizes[len(sizes) - 1 - filled // LEAST_VALUES, np.arange(len(columns))]
    swamped = columns[(filled >= LEAST_VALUES) & ((stds * parts)[columns] > EXTREME * usual)]
    return int(swamped[0]) if len(swamped) else None


def extreme_warning(column: int, centre: Floats, **matrices: Matrix) -> str:
    """Names the row that is farthest out in the column."""
    sizes = {field: np.abs(rows[:, column] - centre[column]) for field, rows in matrices.items()}
    field = max(sizes, key=lambda name: sizes[name].max(initial=0))
    return (
        f"{field} row {sizes[field].argmax()} has a value so extreme that it hides the differences among "
        "other rows; clip such values, take their logarithm, or leave their rows out"
    )
