"""Belief masses from a classifier's probabilities and two distances (Zhang et al. 2020).

    f = exp(-alpha d_l)      d_l: distance to the nearest labeled row
    g = 1 - exp(-beta d_o)   d_o: distance to the nearest other row
    m(k) = f p_k     m(empty) = g (1 - f)     m(Theta) = (1 - g)(1 - f)

The paper prints g = exp(-beta d_o), which swaps the last two masses of its own Table 3.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlog1py

from querypick.common.results import Masses
from querypick.strategies.numerics.arrays import Floats
from querypick.strategies.space.outliers import tukey_fence

# The rank of a row whose probabilities are exactly uniform: its ambiguity is the maximum at any distance.
TOP_RANK = 1e300
NEWTON_STEPS = 2


@dataclass(frozen=True)
class Discount:
    """The rates, per unit of the data's scale."""

    alpha: float = 3.0
    beta: float = 1.0

    def masses(self, probabilities: Floats, to_labeled: Floats, to_other: Floats) -> Masses:
        trust = np.exp(-self.alpha * to_labeled).astype(probabilities.dtype)
        ignorance = np.exp(-self.beta * to_other) * -np.expm1(-self.alpha * to_labeled)
        return Masses(trust[:, None] * probabilities, self.empty(to_labeled, to_other), ignorance)

    def empty(self, to_labeled: Floats, to_other: Floats) -> Floats:
        return np.asarray(np.expm1(-self.beta * to_other) * np.expm1(-self.alpha * to_labeled))

    def log_weight(self, to_labeled: Floats, to_other: Floats) -> Floats:
        """ln w, where the pignistic probabilities are w p + (1 - w) / C."""
        log_trust = -self.alpha * to_labeled
        with np.errstate(divide="ignore"):
            log_ignorance = np.log(-np.expm1(log_trust)) - self.beta * to_other
        return np.asarray(-np.logaddexp(0, log_ignorance - log_trust))

    def rank(self, probabilities: Floats, to_labeled: Floats, to_other: Floats) -> Floats:
        """-ln(ln C - AM). It orders rows as the ambiguity AM does, also where that rounds to ln C.

        With z = C p - 1 and t = w z, ln C - AM is the mean over classes of (1 + t) ln(1 + t) - t.
        """
        log_weight = self.log_weight(to_labeled, to_other)
        tilt = np.maximum(probabilities.shape[1] * probabilities.astype(np.float64) - 1, -1)
        t = np.exp(log_weight)[:, None] * tilt
        with np.errstate(all="ignore"):
            curvature = np.where(np.abs(t) < 1e-4, 1 / 2 - t / 6, (xlog1py(1 + t, t) - t) / t**2)
            log_deficit = 2 * log_weight + np.log(np.einsum("ik,ik->i", tilt**2, curvature) / tilt.shape[1])
        return np.asarray(np.minimum(-log_deficit, TOP_RANK))

    def distance_for(self, rank: float, probabilities: Floats, to_labeled: Floats) -> Floats:
        """About the d_o at which each row's rank has fallen to this, and at most d_l.

        By Newton's method: ln C - AM is nearly proportional to w^2, so the slope is about 2 beta (1 - w).
        """
        to_other = np.zeros(len(to_labeled))
        for _ in range(NEWTON_STEPS):
            slope = -2 * self.beta * np.expm1(self.log_weight(to_labeled, to_other))
            with np.errstate(all="ignore"):
                step = (self.rank(probabilities, to_labeled, to_other) - rank) / slope
            to_other = np.clip(to_other + np.nan_to_num(step), 0, to_labeled)
        return to_other


def ambiguity(rank: Floats, class_count: int) -> Floats:
    """AM in nats, from `Discount.rank`."""
    return np.asarray(np.maximum(np.log(class_count) - np.exp(-rank), 0))


def outlier_fence(empty: Floats) -> float:
    """Tukey's upper fence on a sample of m(empty), and 1 (no outliers) if the sample is too small."""
    if len(empty) < 4:
        return 1.0
    return min(tukey_fence(empty, 1.5, 1e-4), 1.0)
