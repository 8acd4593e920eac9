"""Values so far out that they would set a column's spread, beside which all other rows look alike."""

import numpy as np

from querypick.strategies.arrays import Floats
from querypick.strategies.numerics.blocks import BLOCK_CELLS, spans

FAR = 6  # times the usual offset: ten standard deviations of a normal column
LEAST_VALUES = 10
MOST_FAR_SHARE = 0.1  # more than that are a part of the data which the sample missed
STANDARD_REACH = 3.0  # standard deviations; with more, a rare class in the tail scatters into outliers
FAR_ROW = 10.0  # of the scale, from the centre
LONGEST_REACH = 1e4  # of the scale; keeps squared distances within float32


def far_limits(sample: Floats, centre: Floats, stds: Floats) -> Floats:
    """For each column, the offset from the centre past which a value is far; infinity if none need be.

    A column has far values if its spread exceeds its usual offset, which nine in ten sampled values stay
    within. Offsets of 0 are left out, so that a column which is seldom filled is not taken for one.
    """
    limits = np.full(len(centre), np.inf)
    for span in spans(len(centre), len(sample), BLOCK_CELLS // 4):
        sizes = np.sort(np.abs(sample[:, span] - centre[span]), axis=0)
        filled = np.count_nonzero(sizes, axis=0)
        usual = sizes[len(sizes) - 1 - filled // LEAST_VALUES, np.arange(len(filled))]
        limits[span] = np.where((filled >= LEAST_VALUES) & (stds[span] > usual), FAR * usual, np.inf)
    return limits


def soften(offsets: Floats, reach: Floats | float) -> None:
    """Past their column's reach, makes offsets grow only with their logarithm. Their order is kept."""
    beyond = np.abs(offsets) > reach
    far, reaches = offsets[beyond], np.broadcast_to(reach, offsets.shape)[beyond]
    offsets[beyond] = np.copysign(reaches * (1 + np.log(np.abs(far)) - np.log(reaches)), far)
