"""Measures of a row of class probabilities, and ranks."""

import numpy as np

from querypick.strategies.numerics.arrays import Floats, Indices

ROWS_PER_COLUMN = 100


def lead(values: Floats) -> Floats:
    """How far each row's highest value is ahead of its second: the margin."""
    if len(values) < ROWS_PER_COLUMN * values.shape[1]:
        second, first = np.sort(values, axis=1)[:, -2:].T
    else:  # numpy's cost for each short row outweighs the sorting
        columns = np.ascontiguousarray(values.T)
        first, second = np.maximum(columns[0], columns[1]), np.minimum(columns[0], columns[1])
        for column in columns[2:]:
            np.maximum(second, np.minimum(first, column), out=second)
            np.maximum(first, column, out=first)
    return np.asarray(np.subtract(first, second, dtype=np.float64))


def entropy(probabilities: Floats) -> Floats:
    """In nats, along the last axis."""
    logs = np.log(np.maximum(probabilities, np.finfo(np.float64).tiny, dtype=np.float64))
    return np.asarray(0.0 - np.einsum("...k,...k->...", probabilities, logs))  # never -0.0


def label_variance(probabilities: Floats) -> Floats:
    """Half the trace of a one-hot label's covariance, which for two classes is p (1 - p)."""
    return np.asarray(np.einsum("ik,ik->i", probabilities, 1 - probabilities), np.float64) / 2


def top_two(values: Floats) -> tuple[Indices, Indices]:
    """The columns of each row's highest and second highest values."""
    first = values.argmax(axis=1)
    return first, np.where(np.arange(values.shape[1]) == first[:, None], -np.inf, values).argmax(axis=1)


def ranks(values: Floats, counts: Floats) -> Floats:
    """The share of all counts that lies below each value, with half of those that tie."""
    positions = np.unique(values, return_inverse=True)[1]
    totals = np.bincount(positions, counts)
    return np.asarray((np.cumsum(totals) - totals / 2)[positions] / totals.sum())
