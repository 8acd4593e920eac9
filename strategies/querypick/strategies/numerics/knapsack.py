"""The most worth within a limit on the total cost and on the count."""

import math

import numpy as np

from querypick.strategies.numerics.arrays import Floats, Indices

CORE = 64  # a set of these is the bits of one integer
STATES = 4096
BISECTIONS = 40
NUDGE = 1e-6
# Running sums round, so they get this much room, and `math.fsum` has the last word.
ROUNDING = 1e-12


def knapsack(worths: Floats, costs: Floats, limit: float, count: int) -> Indices:
    """The positions, in order, of at most `count` entries that cost at most `limit`. Ties go to the first.

    No worth or cost may be negative. Cost gets the exchange rate at which the best entries just fit (the
    Lagrangian relaxation). That settles all but the close calls, the core, which dynamic programming decides
    (Balas and Zemel 1980). Two greedy answers guard against a dear entry that lies outside the core.
    """
    affordable = np.flatnonzero(costs <= limit)
    worths, costs = worths[affordable], costs[affordable]
    by_worth = np.argsort(-worths, kind="stable")
    if math.fsum(costs[by_worth[:count]]) <= limit:
        return np.sort(affordable[by_worth[:count]])
    # Without the nudge, entries whose worth is a line in their cost would all turn a profit at one rate.
    nudged = worths * np.linspace(1 + NUDGE, 1, len(worths))
    rate = _exchange_rate(nudged, costs, limit, count)
    order = np.argsort(rate * costs - nudged, kind="stable")
    cut = min(leading(costs[order], limit), count)
    solved = _solve_core(worths, costs, rate, order, cut, limit, count)
    starts = (solved, by_worth[:1], order[cut : cut + 1])
    answers = [_filled(start, order, costs, limit, count) for start in starts]
    return np.sort(affordable[max(answers, key=lambda answer: math.fsum(worths[answer]))])


def leading(costs: Floats, limit: float) -> int:
    """How many of the first entries fit."""
    count = int(np.searchsorted(np.cumsum(costs), limit * (1 + ROUNDING), side="right"))
    while math.fsum(costs[:count]) > limit:
        count = int(np.flatnonzero(costs[:count])[-1])
    return count


def _exchange_rate(worths: Floats, costs: Floats, limit: float, count: int) -> float:
    """The lowest price of a unit of cost at which the `count` most profitable entries fit."""
    priced = (costs > 0) & (worths > 0)
    if not priced.any():
        return 0.0
    ratios = np.log(worths[priced]) - np.log(costs[priced])
    low, high = ratios.min() - 20, ratios.max()
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        profits = worths - np.exp(middle) * costs
        taken = np.flatnonzero(profits > 0)
        best = taken if len(taken) <= count else taken[np.argpartition(profits[taken], -count)[-count:]]
        if costs[best].sum() <= limit:
            high = middle
        else:
            low = middle
            worths, costs = worths[taken], costs[taken]  # the others make no profit at any higher rate
    return float(np.exp(high))


def _solve_core(
    worths: Floats, costs: Floats, rate: float, order: Indices, cut: int, limit: float, count: int
) -> Indices:
    """Keeps the head of `order`, and finds the best set among the entries on both sides of the `cut`."""
    kept = order[: max(0, min(cut - CORE // 2, len(order) - CORE))]
    room, slots = limit * (1 + ROUNDING) - math.fsum(costs[kept]), count - len(kept)
    rest = order[len(kept) :]
    core = rest[costs[rest] <= room][:CORE]
    counted = int(slots < leading(np.sort(costs[core]), room))
    # A set is dropped once all the profit that is still to come could not make it match the greedy one.
    greedy = _filled(kept, core, costs, limit, count)[len(kept) :]
    to_match = worths[greedy].sum() * (1 - NUDGE)
    profits = np.maximum(worths[core] - rate * costs[core], 0)

    spent, worth, sizes, sets = np.zeros(1), np.zeros(1), np.zeros(1, np.intp), np.zeros(1, np.uint64)
    for bit, entry in enumerate(core):
        grows = (spent + costs[entry] <= room) & (sizes < slots)
        spent = np.append(spent, spent[grows] + costs[entry])
        worth = np.append(worth, worth[grows] + worths[entry])
        sizes = np.append(sizes, sizes[grows] + counted)
        sets = np.append(sets, sets[grows] | np.uint64(1 << bit))
        bounds = worth + rate * (room - spent) + profits[bit + 1 :].sum()
        hopeful = np.flatnonzero(bounds >= min(to_match, bounds.max()))
        best = hopeful[_frontier(spent[hopeful], worth[hopeful], sizes[hopeful])]
        spent, worth, sizes, sets = spent[best], worth[best], sizes[best], sets[best]

    bits = np.uint64(1) << np.arange(len(core), dtype=np.uint64)
    answers = (np.append(kept, core[sets[state] & bits > 0]) for state in np.argsort(-worth, kind="stable"))
    return next((answer for answer in answers if math.fsum(costs[answer]) <= limit), kept)


def _frontier(spent: Floats, worth: Floats, sizes: Indices) -> Indices:
    """The sets that no cheaper one of their size matches in worth; of too many, every other one."""
    order = np.lexsort((-worth, spent, sizes))
    levels = np.unique(worth, return_inverse=True)[1][order] + sizes[order] * len(order)
    frontier = order[np.diff(np.maximum.accumulate(levels), prepend=-1) > 0]
    if len(frontier) <= STATES:
        return frontier
    return np.union1d(frontier[::2], worth.argmax())


def _filled(chosen: Indices, order: Indices, costs: Floats, limit: float, count: int) -> Indices:
    """`chosen`, and every further entry of `order` that still fits when its turn comes."""
    rest = order[~np.isin(order, chosen)]
    while len(chosen) < count:
        rest = rest[costs[rest] <= limit * (1 + ROUNDING) - math.fsum(costs[chosen])]
        if not len(rest):
            break
        line = np.append(chosen, rest)[:count]
        added = leading(costs[line], limit) - len(chosen)
        # An entry that misses by rounding alone takes its equals with it, or each would cost a pass.
        rest = rest[added:] if added else rest[costs[rest] < costs[rest[0]]]
        chosen = line[: len(chosen) + added]
    return chosen
