"""Costs and budgets, for every strategy: the batch with the most worth that a budget buys.

A row's worth is its score. Where no score depends on the other picks, that is a knapsack. Any other strategy
lists rows by gain per cost (cost-benefit greedy), and by plain gain as a guard (Khuller et al. 1999). The
knapsack then takes the best of each list: a gain can only grow when earlier picks are left out.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from querypick.common.errors import InvalidInput
from querypick.strategies.base import Selection, Strategy
from querypick.strategies.methods.uncertainty import Random
from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.numerics.greedy import per_price, top, zero_worth
from querypick.strategies.numerics.knapsack import knapsack, leading
from querypick.strategies.pool import Pool
from querypick.strategies.targets.inputs import check_length

MOST_COST = 1e100  # sums and ratios stay finite
FREE_PRICE = 1e-6  # of the cheapest row that has a cost
LEAST_PRICE = 1e-100
HAIR = 1e-9  # far more than any sum is rounded by
SPARE = 32  # rows listed beyond the most that fit, so that the knapsack has a choice
SMALL_SHARE = 0.05  # if no row takes more of the budget, cost-benefit greedy needs no guard


@dataclass(frozen=True)
class Budget:
    """The most that a batch may cost, and the most rows that it may hold."""

    costs: Floats  # of every row
    limit: float  # infinite without a budget
    count: int

    def total(self, rows: Indices) -> float:
        """Rounded once, so that it does not depend on their order."""
        return math.fsum(self.costs[rows])

    def after(self, rows: Indices) -> Self:
        return replace(self, limit=max(self.limit - self.total(rows), 0), count=self.count - len(rows))

    def affordable(self, rows: Indices) -> Indices:
        """Those that could each be bought alone."""
        return rows if self.limit == math.inf else rows[self.costs[rows] <= self.limit]

    def fits(self, rows: Indices) -> bool:
        """However the caller adds up their costs in this order: exactly, pairwise or one by one."""
        costs = self.costs[rows]
        return bool(max(math.fsum(costs), costs.sum(), *np.cumsum(costs)[-1:]) <= self.limit)

    def prefix(self, rows: Indices) -> Indices:
        """The leading rows that fit."""
        rows = rows[: leading(self.costs[rows[: self.count]], self.limit)]
        while not self.fits(rows):
            rows = rows[: np.flatnonzero(self.costs[rows])[-1]]
        return rows

    def tightened(self) -> Self:
        """For a second try, where a batch spent all of the budget and was over it by rounding."""
        return replace(self, limit=self.limit * (1 - HAIR))

    def most_rows(self, rows: Indices) -> int:
        """The largest batch that can be bought of these."""
        if self.limit == math.inf:
            return min(self.count, len(rows))
        return leading(np.sort(self.costs[rows])[: self.count], self.limit)


def checked_budget(
    costs: Floats | None, limit: float | None, count: int | None, size: int, barred: Indices
) -> Budget:
    """For a pool of `size` rows, of which the `barred` cannot be picked. Without costs, each row costs 1."""
    budget = budget_of(costs, limit, count, size)
    if budget.costs.ndim != 1:
        raise InvalidInput("costs", f"must be one number for each row, but its shape is {budget.costs.shape}")
    check_length("costs", len(budget.costs), size, "unlabeled rows")
    for row in np.flatnonzero(~((budget.costs >= 0) & (budget.costs <= MOST_COST)))[:1]:
        problem = f"{{place}} is {{value}}, but a cost is a number from 0 to {MOST_COST:g}"
        raise InvalidInput("costs", problem, row=row, value=f"{budget.costs[row]:g}")
    if limit is None:
        return budget
    if not 0 <= limit < math.inf:
        raise InvalidInput("budget", "must be a finite number, 0 or more, not {value}", value=f"{limit:g}")
    rows = np.delete(np.arange(size), barred)
    if len(rows) and not len(budget.affordable(rows)):
        if costs is None:
            raise InvalidInput("budget", f"is {limit}, but where no costs are given, each row costs 1")
        row = rows[budget.costs[rows].argmin()]
        problem = "buys nothing: the cheapest row that can be picked, {place}, costs {value}"
        raise InvalidInput("budget", problem, row=row, value=str(budget.costs[row]))
    return budget


def budget_of(costs: Floats | None, limit: float | None, count: int | None, size: int) -> Budget:
    return Budget(
        np.broadcast_to(1.0, size) if costs is None else np.asarray(costs, np.float64),
        math.inf if limit is None else limit,
        size if count is None else count,
    )


def buy(strategy: Strategy, pool: Pool, budget: Budget) -> Selection:
    """The strategy's best batch of the pool's candidates, of which at least one must be affordable."""
    rows = budget.affordable(pool.candidates)
    most = budget.most_rows(rows)
    if pool.costs is None:
        return strategy.select(pool, most, pool.run)
    pool = pool.offering(rows)
    if isinstance(strategy, Random):  # to fill up with what still fits would favour cheap rows
        drawn = strategy.select(pool, most, pool.run)
        return drawn.part(np.arange(len(budget.prefix(drawn.indices))))
    if not np.ptp(budget.costs[rows]):
        return strategy.select(replace(pool, costs=None), len(budget.prefix(rows)), pool.run)
    if budget.limit < math.inf and most == min(budget.count, len(rows)):
        plain = strategy.select(replace(pool, costs=None), most, pool.run)
        if budget.fits(plain.indices):
            return plain

    batch = _bargains(strategy, pool, most) if budget.limit == math.inf else _best_buy(strategy, pool, budget)
    if batch.distance_after is None:
        return batch
    alone = replace(pool.offering(np.sort(batch.indices)), score_all=False)
    return replace(batch, distance_after=strategy.select(alone, len(batch.indices), pool.run).distance_after)


def _bargains(strategy: Strategy, pool: Pool, count: int) -> Selection:
    """With no budget, the rows of the most worth per cost. That is their score, the mean cost being 1."""
    assert pool.costs is not None
    prices = prices_of(pool.costs, pool.candidates)
    listed = _listed(strategy, replace(pool, prices=prices), count)
    rates = per_price(listed.scores - zero_worth(listed.scores), prices[listed.indices])
    return replace(listed, scores=rates).part(np.argsort(-rates, kind="stable")[:count])


def _best_buy(strategy: Strategy, pool: Pool, budget: Budget) -> Selection:
    """Best first. No candidate that is left out would still fit."""
    batch = _best_part(list(_lists(strategy, pool, budget)), budget)
    while (left := budget.after(batch.indices)).count and not strategy.is_per_row(pool):
        rows = left.affordable(np.setdiff1d(pool.candidates, batch.indices, assume_unique=True))
        if not len(rows):
            break
        rest = replace(
            pool.offering(rows, batch.indices), prices=prices_of(left.costs, rows), score_all=False
        )
        batch = batch.then(_best_part([_listed(strategy, rest, left.most_rows(rows))], left))
    batch = batch.part(np.argsort(-batch.scores, kind="stable"))
    return batch if budget.fits(batch.indices) else _best_buy(strategy, pool, budget.tightened())


def _lists(strategy: Strategy, pool: Pool, budget: Budget) -> Iterator[Selection]:
    rows = pool.candidates
    most = budget.most_rows(rows)
    yield _listed(strategy, replace(pool, prices=prices_of(budget.costs, rows)), most)
    if strategy.is_per_row(pool):
        return
    if most == budget.count:  # a row then uses up a share of the count as well as of the cost
        shares = budget.costs + budget.limit / budget.count
        yield _listed(strategy, replace(pool, prices=prices_of(shares, rows)), most)
        yield _listed(strategy, pool, most)
    elif budget.costs[rows].max() > SMALL_SHARE * budget.limit:
        yield _listed(strategy, pool, min(most, SPARE))


def _listed(strategy: Strategy, pool: Pool, count: int) -> Selection:
    """The rows from which `count` or fewer are to be taken: all, if each has a score of its own."""
    rows = pool.candidates
    if not strategy.is_per_row(pool):
        return strategy.select(pool, min(count + SPARE, len(rows)), pool.run)
    scored = strategy.select(pool, 1, pool.run)
    assert scored.pool_scores is not None
    indices, scores = top(pool, rows, scored.pool_scores[rows], len(rows))
    return replace(scored, indices=indices, scores=scores)


def _best_part(lists: list[Selection], budget: Budget) -> Selection:
    zero = min(zero_worth(listed.scores) for listed in lists)
    parts = [
        listed.part(knapsack(listed.scores - zero, budget.costs[listed.indices], budget.limit, budget.count))
        for listed in lists
    ]
    return max(parts, key=lambda part: math.fsum(part.scores - zero))


def prices_of(costs: Floats, rows: Indices) -> Floats:
    """The costs over their mean among `rows`, and above 0."""
    prices = costs / (costs[rows].mean() or 1)
    return np.maximum(prices, max(FREE_PRICE * prices.min(initial=1, where=prices > 0), LEAST_PRICE))
