"""How far off a prediction may be, by normalised conformal prediction (Papadopoulos et al. 2002).

Held-out errors are divided by each row's own scale. Their quantile, times a new row's scale, is its bound.
"""

from typing import NamedTuple

import numpy as np

from querypick.strategies.numerics.arrays import Floats

LEVEL = 0.9
LEAST_ERRORS = 9  # of fewer, even the largest is exceeded more than one time in ten
SHAPES = (0.3, 1.5)  # a normal error has 1.35, and much more would deny that small errors occur


class Calibration(NamedTuple):
    """A Weibull distribution of a scaled error's size, through its median and its `LEVEL` quantile."""

    bound: float
    shape: float

    @classmethod
    def through(cls, median: float, bound: float) -> "Calibration":
        with np.errstate(all="ignore"):
            shape = np.log(np.log(1 - LEVEL) / np.log(0.5)) / np.log(np.float64(bound) / median)
        return cls(bound, float(np.clip(np.nan_to_num(shape), *SHAPES)))

    @classmethod
    def fit(cls, errors: Floats) -> "Calibration":
        """A new error is as likely to take any rank among these. Past the largest, the tail is a Cauchy's."""
        sizes = np.abs(errors.astype(np.float64))
        median, bound = np.quantile(sizes, [0.5, LEVEL], method="weibull")
        return cls.through(float(median), float(bound) * max((LEAST_ERRORS + 1) / (len(sizes) + 1), 1))


NORMAL = Calibration.through(0.6745, 1.6449)


def chance_beyond(tolerance: float, bounds: Floats, shapes: Floats) -> Floats:
    """That an error exceeds the tolerance, where `LEVEL` of them lie within these bounds."""
    with np.errstate(over="ignore"):
        ratios = np.divide(tolerance, bounds, out=np.full(len(bounds), np.inf), where=bounds > 0)
        return np.asarray((1 - LEVEL) ** (ratios**shapes))
