"""An upper bound on the errors left in a pool, which holds after every draw at once.

Rows are drawn one by one. Before draw t, row i has the chance q_i, and a bet u_t below every chance is
placed. With R_t errors left, the wealth is multiplied by

    exp(u_t R_t) (1 - u_t / q_i)    if the row drawn is an error, and by exp(u_t R_t) if not.

That has the mean exp(u R)(1 - u R) <= 1, however the chances and bets follow from what was seen before. By
Ville's inequality the wealth ever reaches 1 / risk with a chance of at most `risk`. Its log is

    R stake + evidence,    evidence = the sum, over the errors found, of [stake when found + ln(1 - u / q)]

with R the errors left now and stake the sum of the bets. So R < (ln(1 / risk) - evidence) / stake, always.
docs/guarantees.md has the whole argument.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv

from querypick.strategies.numerics.arrays import Floats, Indices, Mask

FIRST_SHARE = 0.85
INTERVAL_TAIL = 0.025


def log_threshold(audit: int, confidence: float) -> float:
    """ln(1 / risk) for a job's audit 1, 2, 3 and on. Their risks add up to 1 - confidence."""
    share = FIRST_SHARE if audit == 1 else (1 - FIRST_SHARE) / (audit * (audit - 1))
    return -float(np.log(share * (1 - confidence)))


def most_errors(stakes: Floats, evidence: Floats, threshold: float) -> Floats:
    """How many errors the rows that were never drawn can hold. Infinite where nothing was staked."""
    limits = np.divide(threshold - evidence, stakes, out=np.full(len(stakes), np.inf), where=stakes > 0)
    return np.asarray(np.maximum(np.ceil(limits) - 1, 0))


@dataclass(frozen=True)
class Draws:
    """In the order in which they came up."""

    rows: Indices
    fractions: Floats  # u / q: the share of the wealth that is lost if the row is an error
    stakes: Floats  # the sum of the bets up to and with this draw

    def __getitem__(self, part: slice) -> "Draws":
        return Draws(self.rows[part], self.fractions[part], self.stakes[part])

    def then(self, more: "Draws") -> "Draws":
        stakes = np.append(self.stakes, self.stakes[-1:].sum() + more.stakes)
        return Draws(np.append(self.rows, more.rows), np.append(self.fractions, more.fractions), stakes)


def race(rates: Floats, bet: float, clocks: Floats, blocked: Mask, count: int) -> Draws:
    """Draws without replacement, in proportion to `rates`, until `count` rows have come that are not blocked.

    `clocks` are independent standard exponentials, and `bet` is in the unit of the rates. A blocked row keeps
    its chance, since excluding the hard rows would otherwise hide them.
    """
    arrivals = clocks / rates
    last = np.partition(arrivals[~blocked], count - 1)[count - 1]
    rows = np.flatnonzero(arrivals <= last)
    rows = rows[np.argsort(arrivals[rows])]
    totals = rates[arrivals > last].sum() + np.cumsum(rates[rows][::-1])[::-1]
    return Draws(rows, bet / rates[rows], np.cumsum(bet / totals))


def terms(fractions: Floats, stakes: Floats) -> Floats:
    """What each pick adds if it is an error: its evidence, fraction, squared fraction and stake."""
    fractions, stakes = fractions.astype(np.float64), stakes.astype(np.float64)
    return np.column_stack([stakes + np.log1p(-fractions), fractions, fractions**2, stakes])


def estimate_errors(sums: Floats, stake: float, largest: float) -> tuple[float, float, float]:
    """The errors left, from the summed `terms` of those found: an estimate, and the ends of a 95% interval.

    The fractions found add up, on average, to the sum of u_t R_t. The interval for that is Fay and Feuer's
    (1997) for a weighted sum of counts, whose upper end allows for one more error of the `largest` fraction.
    """
    _, total, variance, removed = sums

    def quantile(mean: float, variance: float, share: float) -> float:
        return float(gammaincinv(mean**2 / variance, share) * variance / mean) if variance > 0 else 0.0

    low = quantile(total, variance, INTERVAL_TAIL)
    high = quantile(total + largest, variance + largest**2, 1 - INTERVAL_TAIL)
    return (total - removed) / stake, (low - removed) / stake, (high - removed) / stake
