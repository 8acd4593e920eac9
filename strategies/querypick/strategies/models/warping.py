"""Maps of a numeric label: to units of its own spread, and to a scale on which it is nearly normal."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from querypick.strategies.models.ridge import evenly
from querypick.strategies.numerics.arrays import Floats

QUANTILES = 512
LEAST_GAIN = 2.0  # a warp must divide the distance from normality by this
LEAST_WIDTH = 1e-15
FARTHEST = 80.0  # keeps sinh within float32


@dataclass(frozen=True)
class Standard:
    """Values less their median, over their root mean square about it."""

    centre: float
    unit: float

    @classmethod
    def fit(cls, values: Floats) -> "Standard":
        centre = float(np.median(values))
        return cls(centre, root_mean_square(values - centre))

    def __call__(self, values: Floats) -> Floats:
        """In float32, which rounds away the last bits, and so any trace of the caller's unit and offset."""
        return np.asarray((values - self.centre) / (self.unit or 1), np.float32)

    def inverse(self, standard: Floats) -> Floats:
        return self.centre + self.unit * standard.astype(np.float64)


@dataclass(frozen=True)
class Warp:
    """asinh((y - anchor) / width), standardised: linear near the anchor, and a logarithm far from it."""

    anchor: float = 0.0
    width: float | None = None  # None leaves the values as they are
    mean: float = 0.0
    deviation: float = 1.0

    @classmethod
    def fit(cls, standard: Floats) -> "Warp":
        """The warp whose quantiles are most like a normal's, if it is clearly better than none."""
        ordered = np.sort(standard).astype(np.float64)
        ordered = np.r_[ordered[evenly(len(ordered) - 1, QUANTILES)], ordered[-1]]
        if ordered[0] == ordered[-1]:
            return cls()
        normal = ndtri((np.arange(len(ordered)) + 0.5) / len(ordered))

        def misfit(warp: Warp) -> float:
            return float(1 - np.corrcoef(warp(ordered), normal)[0, 1] ** 2)

        options = []
        for anchor in np.quantile(ordered, [0, 0.5, 1]):
            gaps = np.abs(ordered - anchor)
            usual = max(float(np.median(gaps[gaps > 0])), LEAST_WIDTH)
            options += [cls(float(anchor), usual * share) for share in (0.1, 0.3, 1, 3)]
        best = min(options, key=misfit)
        # A normal sample of n values misses by about 1 / n, and by chance some warp does better.
        if LEAST_GAIN * misfit(best) >= misfit(cls()) or misfit(cls()) < 2 / len(ordered):
            return cls()
        warped = best(ordered)
        return cls(best.anchor, best.width, float(warped.mean()), float(warped.std()))

    def __call__(self, standard: Floats) -> Floats:
        if self.width is None:
            return standard
        return np.asarray((np.arcsinh((standard - self.anchor) / self.width) - self.mean) / self.deviation)

    def inverse(self, warped: Floats) -> Floats:
        if self.width is None:
            return warped
        arguments = np.clip(warped * self.deviation + self.mean, -FARTHEST, FARTHEST)
        return np.asarray(self.anchor + self.width * np.sinh(arguments))


def root_mean_square(values: Floats) -> float:
    """Also where the squares would overflow or vanish."""
    largest = float(np.abs(values).max(initial=0))
    return largest * float(np.sqrt(np.mean(np.square(values / largest)))) if largest else 0.0
