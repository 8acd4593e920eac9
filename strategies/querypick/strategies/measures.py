"""Measures of a row of class probabilities."""

import numpy as np
from scipy.special import entr

from querypick.strategies.arrays import Floats


def lead(values: Floats) -> Floats:
    """How far each row's highest value is ahead of its second: the margin."""
    ordered = np.sort(values, axis=1)
    return np.subtract(ordered[:, -1], ordered[:, -2], dtype=np.float64)


def entropy(probabilities: Floats) -> Floats:
    """In nats, along the last axis."""
    return np.asarray(entr(probabilities, dtype=np.float64).sum(axis=-1))
