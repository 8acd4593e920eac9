"""The selection drivers. They alone keep picks distinct, break ties by the seed, and weigh gains by price."""

from typing import NamedTuple, Protocol

import numpy as np

from querypick.strategies.numerics.arrays import Floats, Hashes, Indices
from querypick.strategies.numerics.blocks import Runner

FRONT = 2048
FIRST_REFRESH = 16


class TieBreaker(Protocol):
    """What the drivers need of a `Pool`. Of rows with equal scores, the lowest ticket wins."""

    @property
    def run(self) -> Runner: ...

    @property
    def prices(self) -> Floats | None:
        """Positive, for every row. The greedy drivers then go by gain per price, and report the gains."""

    def tickets(self, rows: Indices) -> Hashes: ...


class Ranked(NamedTuple):
    indices: Indices
    scores: Floats


class Gains(Protocol):
    """Scores that depend on the picks so far."""

    def evaluate(self, rows: Indices) -> Floats:
        """The present score of these pool rows. Minus infinity bars a row for good."""

    def commit(self, row: int) -> None:
        """Takes note that the row is picked."""


def top(pool: TieBreaker, rows: Indices, scores: Floats, count: int) -> Ranked:
    """The `count` of `rows` with the highest scores, best first. `scores` has one entry for each row."""
    if count < len(rows):
        contending = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
        rows, scores = rows[contending], scores[contending]
    order = np.lexsort((pool.tickets(rows), -scores))[:count]
    return Ranked(rows[order], scores[order])


def greedy(pool: TieBreaker, rows: Indices, gains: Gains, count: int) -> Ranked:
    """Picks the best row `count` times, scoring all remaining rows each time."""
    remaining = rows[np.argsort(pool.tickets(rows))]
    picks = Ranked(np.empty(count, np.intp), np.empty(count))
    for step in range(count):
        pool.run.report("picking", step, count)
        scores = gains.evaluate(remaining)
        if pool.prices is None:
            best = int(scores.argmax())
        else:
            best = int(per_price(scores - zero_worth(scores), pool.prices[remaining]).argmax())
        picks.indices[step], picks.scores[step] = remaining[best], scores[best]
        gains.commit(int(remaining[best]))
        remaining = np.delete(remaining, best)
    return picks


def lazy_greedy(
    pool: TieBreaker, rows: Indices, bounds: Floats, gains: Gains, count: int, slack: float = 0.0
) -> Ranked:
    """As `greedy`, for scores that start at most at `bounds` and never rise by more than `slack`.

    An old score then bounds the new one, so only rows that can still win are scored again. Fewer than
    `count` come back if the rest are barred.
    """
    if pool.prices is None:
        return _lazy_greedy(pool, rows, bounds, gains, count, slack)
    priced = _Priced(gains, pool.prices, zero_worth(bounds))
    slack /= pool.prices[rows].min(initial=1)
    picks = _lazy_greedy(pool, rows, priced.rate(rows, bounds), priced, count, slack).indices
    return Ranked(picks, priced.latest[picks])


def zero_worth(scores: Floats) -> float:
    """The score that is worth nothing: 0, or the lowest one where some are negative."""
    return float(scores.min(initial=0, where=np.isfinite(scores)))


def per_price(worths: Floats, prices: Floats) -> Floats:
    """A loss is left as it is, or the dearest row would seem to lose least."""
    return np.where(worths > 0, worths / prices, worths)


class _Priced:
    """Gains per price. `latest` has each row's plain gain, as it was last evaluated."""

    def __init__(self, gains: Gains, prices: Floats, zero: float) -> None:
        self._gains, self._prices, self._zero = gains, prices, zero
        self.latest = np.empty(len(prices))

    def rate(self, rows: Indices, scores: Floats) -> Floats:
        self.latest[rows] = scores
        return per_price(self.latest[rows] - self._zero, self._prices[rows])

    def evaluate(self, rows: Indices) -> Floats:
        return self.rate(rows, self._gains.evaluate(rows))

    def commit(self, row: int) -> None:
        self._gains.commit(row)


def _lazy_greedy(
    pool: TieBreaker, rows: Indices, bounds: Floats, gains: Gains, count: int, slack: float
) -> Ranked:
    order = np.argsort(pool.tickets(rows))
    queue = _Queue(rows[order], np.asarray(bounds[order], np.float64), slack)
    indices, scores = [], []
    for step in range(count):
        pool.run.report("picking", step, count)
        row, score = queue.pop(gains, pool.run)
        if score == -np.inf:
            break
        gains.commit(row)
        indices.append(row)
        scores.append(score)
    return Ranked(np.array(indices, np.intp), np.array(scores, np.float64))


class _Queue:
    """A priority queue of upper bounds that refreshes in blocks. Of equal values, the first wins.

    Work stays inside the front, the rows with the highest bounds, so a pick rarely reads the whole pool.
    """

    def __init__(self, rows: Indices, bounds: Floats, slack: float) -> None:
        self._rows = rows
        self._values = bounds + slack
        self._slack = slack
        self._fresh = np.zeros(len(rows), bool)
        self._leader_held = False  # the last pick's bound was its score, so the next one's may be too
        self._front: Indices
        self._best_outside: tuple[float, int]
        self._draw_front(FRONT)

    def pop(self, gains: Gains, run: Runner) -> tuple[int, float]:
        refreshed: list[Indices] = []
        block, front_size = FIRST_REFRESH, FRONT
        first_bound = None
        while True:
            run.check()
            values = self._values[self._front]
            best = int(self._front[values.argmax()])
            score = float(self._values[best])
            if (score, -best) < self._best_outside:
                self._draw_front(front_size)
                front_size *= 2
            elif self._fresh[best] or score == -np.inf:
                break
            else:
                if self._leader_held and not refreshed:
                    rivals = np.array([best])
                else:
                    rivals = self._rivals(values, block)
                    block *= 2
                first_bound = first_bound or (best, score)
                self._values[rivals] = gains.evaluate(self._rows[rivals])
                self._fresh[rivals] = True
                refreshed.append(rivals)
        self._leader_held = first_bound == (best, score)
        for positions in refreshed:
            self._values[positions] += self._slack
            self._fresh[positions] = False
        self._values[best] = -np.inf
        if self._slack:  # the bounds just raised may lie outside the front
            outside = np.setdiff1d(np.concatenate([self._front[:0], *refreshed]), self._front)
            self._best_outside = max(self._best_outside, self._best_of(outside))
        return int(self._rows[best]), score

    def _rivals(self, values: Floats, count: int) -> Indices:
        """The highest of the front's stale bounds, which are `values`, that can beat every fresh score."""
        fresh = self._fresh[self._front]
        rivals = self._front[~fresh & (values >= values.max(where=fresh, initial=-np.inf))]
        rivals = rivals[self._values[rivals] > -np.inf]
        return np.asarray(rivals[_highest(self._values[rivals], count)])

    def _draw_front(self, size: int) -> None:
        highest = _highest(self._values, size + 1)
        self._front, self._best_outside = highest, (-np.inf, -len(self._rows))
        if len(highest) > size:
            last = len(highest) - 1 - int(self._values[highest][::-1].argmin())
            self._front, self._best_outside = np.delete(highest, last), self._best_of(highest[[last]])

    def _best_of(self, positions: Indices) -> tuple[float, int]:
        if not len(positions):
            return -np.inf, -len(self._rows)
        best = int(positions[self._values[positions].argmax()])
        return float(self._values[best]), -best


def _highest(values: Floats, count: int) -> Indices:
    """Where the `count` highest values stand, in order of position. Of equal values, the first are taken."""
    if count >= len(values):
        return np.arange(len(values))
    threshold = np.partition(values, -count)[-count]
    chosen = values > threshold
    chosen[np.flatnonzero(values == threshold)[: count - np.count_nonzero(chosen)]] = True
    return np.flatnonzero(chosen)
