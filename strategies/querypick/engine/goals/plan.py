"""The cheapest way to finish an audit. A poor plan costs labels, and never the guarantee."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from querypick.strategies.numerics.arrays import Floats, Mask

LARGEST_FRACTION = 0.9  # of the wealth, that one error can cost
FASTEST = 10.0  # times the bet: past that, a row is better picked for certain than drawn
SURE_RATE = 5.0  # stands for that
LEAST_NEED = 0.3
BINS, BETS, RATES = 48, 40, 12

_LEVELS = np.geomspace(1e-6, 1, BINS)
_STEP = _LEVELS[1] / _LEVELS[0]
_PRICES = _STEP ** np.arange(2 * BINS) / 30
# A row's best rate depends on price x chance alone, so one ladder of products serves every bin.
_PRODUCTS = _LEVELS[0] * _PRICES[0] * _STEP ** np.arange(3 * BINS - 1)


@dataclass(frozen=True)
class AuditPlan:
    rates: Floats  # how fast each row is drawn; over the rest of the audit, with the chance 1 - exp(-rate)
    bet: float  # in the same unit
    labels: float  # expected until the bound is proved
    price: float  # the labels that one error fewer would save

    @property
    def sure(self) -> Mask:
        """The rows so likely to be errors that labeling them all is cheaper than sampling them."""
        return self.rates >= SURE_RATE


def plan_audit(chances: Floats, allowed: float, stake: float, needed: float) -> AuditPlan:
    """The rates and bet that raise the log wealth by `needed`, at `allowed` + 1 errors, in the fewest labels.

    Over one unit of time, a row of rate h is drawn with the chance d = 1 - exp(-h). If it is an error, it
    adds on average d stake + bet (d / h - 1 + d) + d ln(1 - bet / h). Each bet, and each price of that gain
    in labels, gives every row its best rate.
    """
    bins = np.rint(np.log(np.maximum(chances / _LEVELS[0], 1)) / np.log(_STEP)).astype(np.intp)
    counts, errors = np.bincount(bins, minlength=BINS), np.bincount(bins, chances, BINS).astype(np.float64)
    needed = max(needed, LEAST_NEED)
    least_bet = min(needed / (allowed + 1 + errors.sum()) / 4, 1)
    bets = np.geomspace(least_bet, SURE_RATE * LARGEST_FRACTION / 1.1, BETS)
    fastest = np.minimum(FASTEST * bets, SURE_RATE / 1.1)
    rates = np.c_[np.geomspace(bets / LARGEST_FRACTION, fastest, RATES).T, np.full(BETS, SURE_RATE)]
    bet, drawn = bets[:, None], -np.expm1(-rates)
    gains = drawn * stake + bet * (drawn / rates - 1 + drawn) + drawn * np.log1p(-bet / rates)
    drawn[:, -1], gains[:, -1] = 1, stake
    best = (drawn[:, None] - _PRODUCTS[:, None] * gains[:, None]).argmin(axis=2)

    def summed(values: Floats, weights: Floats) -> Floats:
        """Over the bins, for each bet and price."""
        return np.asarray(sliding_window_view(np.take_along_axis(values, best, 1), BINS, axis=1) @ weights)

    labels, growth = summed(drawn, counts.astype(np.float64)), summed(gains, errors) + bet * (allowed + 1)
    costs = [np.interp(needed, *curve, right=np.inf) for curve in zip(growth, labels, strict=True)]
    at = int(np.argmin(costs))
    if costs[at] >= len(chances) - allowed:  # no audit is cheaper than leaving only `allowed` rows
        return AuditPlan(
            np.full(len(chances), SURE_RATE), float(bets[0]), max(len(chances) - allowed, 0), np.inf
        )
    price = int(np.searchsorted(growth[at], needed))
    return AuditPlan(
        rates[at, best[at, price : price + BINS]][bins],
        float(bets[at]),
        float(costs[at]),
        float(_PRICES[price] * (stake + bets[at])),
    )
