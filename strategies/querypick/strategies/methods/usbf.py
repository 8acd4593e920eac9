"""Uncertainty sampling with belief functions (Zhang et al. 2020)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import Field

from querypick.strategies.base import Selection, Strategy
from querypick.strategies.methods.shared.belief import Discount, ambiguity
from querypick.strategies.methods.shared.neighbourhood import (
    EXACT_ROWS,
    FENCE_SAMPLE,
    SAMPLED_TARGETS,
    LabelDistance,
    NeighbourDistance,
)
from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.numerics.blocks import map_rows
from querypick.strategies.numerics.greedy import Gains, lazy_greedy, top
from querypick.strategies.numerics.screening import suits_screening
from querypick.strategies.pool import Pool
from querypick.strategies.run import Run

SEARCH_AHEAD = 256  # a search reads the whole pool, so it takes along the rows that are next in line
MAX_RATE = 1e100
TRIAL_ROWS = 256
LEAST_RIVALS = 2048  # fewer are searched as quickly as they are screened
SPARE_PICKS = 0.05  # of a trial batch, since the real one may end a little lower
SPARE_RANK = 0.01  # for `Discount.distance_for`, which falls a little short


class Usbf(Strategy):
    """Picks the most ambiguous rows among those that are not outliers.

    The score is the ambiguity AM of a row's pignistic probabilities, in nats; `belief` has the masses.
    Each pick counts as labeled for the next, where the paper picks one row at a time.

    AM falls as the distance to the nearest other row grows, so taking that as 0 bounds AM from above. The
    costly search runs only for rows whose bound can still win, which leaves the result exact. Where those are
    many, a lower bound on that distance from a few principal directions rules out most of them.
    Cost: pool x labeled, plus pool x the rows screened or searched.
    """

    name = "usbf"
    summary = "Ambiguous rows by belief functions: near the boundary or unexplored, but not outliers"
    gives_masses = True

    alpha: float | None = Field(
        None,
        ge=0,
        description="How fast trust in the model falls with distance from the labels; unset: 3 / scale",
    )
    beta: float | None = Field(
        None, ge=0, description="How fast distance from all other rows makes an outlier; unset: 1 / scale"
    )
    eta: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Rows with more mass on the empty set are outliers; unset: Tukey's fence",
    )
    exact: bool = Field(False, description="Search all neighbours also in a pool of more than 100,000 rows")

    def discount(self, scale: float) -> Discount:
        default = Discount()
        return Discount(
            default.alpha if self.alpha is None else min(self.alpha * scale, MAX_RATE),
            default.beta if self.beta is None else min(self.beta * scale, MAX_RATE),
        )

    def neighbour_distance(self, pool: Pool) -> NeighbourDistance:
        exact_rows = np.inf if self.exact else EXACT_ROWS
        return NeighbourDistance(pool, exact_rows, SAMPLED_TARGETS, suits_screening(pool.points))

    def select(self, pool: Pool, batch_size: int, run: Run) -> Selection:
        discount, neighbour_distance = self.discount(pool.scale), self.neighbour_distance(pool)
        eta = neighbour_distance.fence(discount) if self.eta is None else self.eta
        selection = pick_ambiguous(pool, batch_size, discount, neighbour_distance, eta)
        defaults = {"alpha": discount.alpha / pool.scale, "beta": discount.beta / pool.scale, "eta": eta}
        resolved = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        selection = replace(selection, resolved=resolved)
        if not pool.score_all:
            return selection
        to_other = neighbour_distance(np.arange(pool.size))
        masses = discount.masses(pool.probabilities, pool.distance_to_covered, to_other)
        scores = ambiguity(rank_pool(pool, discount, to_other), pool.class_count)
        return replace(selection, pool_scores=scores, pool_masses=masses, pool_outliers=masses.empty > eta)


def rank_pool(pool: Pool, discount: Discount, to_other: Floats) -> Floats:
    probabilities, to_covered = pool.probabilities, pool.distance_to_covered
    return map_rows(
        lambda span: discount.rank(probabilities[span], to_covered[span], to_other[span]),
        pool.size,
        4 * pool.class_count,
        pool.run,
    )


def pick_ambiguous(
    pool: Pool, count: int, discount: Discount, neighbour_distance: NeighbourDistance, eta: float
) -> Selection:
    rows = pool.candidates
    if pool.prices is None and 0 < len(rows) <= FENCE_SAMPLE and not len(neighbour_distance.unsearched(rows)):
        # The fence has searched every row, so the bounds can be the scores themselves.
        gains = AmbiguityGains(pool, discount, neighbour_distance, eta, in_line=rows)
        bounds = gains.evaluate(rows)
    else:
        bounds = rank_pool(pool, discount, np.zeros(pool.size))[rows]
        if not neighbour_distance.exact:
            rows, bounds = top(pool, rows, bounds, max(EXACT_ROWS, count))
        if neighbour_distance.screens and pool.prices is None and not pool.score_all:
            trial_gains = partial(AmbiguityGains, pool, discount, neighbour_distance, eta)
            last_rank = _last_rank(pool, rows, bounds, trial_gains, count)
            rivals = np.isin(rows, neighbour_distance.unsearched(rows[bounds >= last_rank]))
            if np.count_nonzero(rivals) > LEAST_RIVALS:
                bounds[rivals] = _screened(pool, rows[rivals], last_rank, discount, neighbour_distance)
        gains = AmbiguityGains(pool, discount, neighbour_distance, eta, in_line=rows[np.argsort(-bounds)])
    picks = lazy_greedy(pool, rows, bounds, gains, count).indices

    warnings: tuple[str, ...] = ()
    if missing := count - len(picks):
        outliers = np.setdiff1d(rows, picks)
        fill = top(pool, outliers, -gains.empty(outliers), missing).indices
        for row in fill:
            gains.commit(int(row))
        picks = np.concatenate([picks, fill])
        warnings = (
            f"too few rows pass eta = {eta:.3g}, so the last {missing} picks are the mildest outliers",
        )

    evidence = pool.probabilities[picks], np.array(gains.label_distance.at_picks), neighbour_distance(picks)
    scores = ambiguity(discount.rank(*evidence), pool.class_count)
    return Selection(
        picks, scores, masses=discount.masses(*evidence), exact=neighbour_distance.exact, warnings=warnings
    )


def _last_rank(
    pool: Pool, rows: Indices, bounds: Floats, gains: Callable[[Indices], Gains], count: int
) -> float:
    """A guess at the last pick's rank, from a trial among the best bounds. Infinite if none is cheap."""
    length = count + 1 + int(SPARE_PICKS * count)
    size = max(TRIAL_ROWS, 2 * length)
    while 4 * size < len(rows):
        best = top(pool, rows, bounds, size)
        ranks = lazy_greedy(pool, *best, gains(best.indices), length).scores
        if len(ranks) == length:
            return float(ranks[-1])
        size *= 4  # most were outliers
    return np.inf


def _screened(
    pool: Pool, rows: Indices, last_rank: float, discount: Discount, neighbour_distance: NeighbourDistance
) -> Floats:
    """Bounds for these rows, of which few reach `last_rank`. They hold however wrong that guess is.

    A row can reach it only with a neighbour inside some radius, and a small radius is cheap to clear.
    """

    def by_block(measure: Callable[[slice, Floats, Floats], Floats]) -> Floats:
        return map_rows(
            lambda span: measure(span, pool.probabilities[rows[span]], pool.distance_to_covered[rows[span]]),
            len(rows),
            4 * pool.class_count,
            pool.run,
        )

    radii = by_block(lambda _, *evidence: discount.distance_for(last_rank - SPARE_RANK, *evidence))
    to_other = neighbour_distance.at_least(rows, radii)
    return by_block(
        lambda span, probabilities, to_covered: discount.rank(probabilities, to_covered, to_other[span])
    )


class AmbiguityGains:
    def __init__(
        self,
        pool: Pool,
        discount: Discount,
        neighbour_distance: NeighbourDistance,
        eta: float,
        in_line: Indices,
    ) -> None:
        self._pool = pool
        self._discount = discount
        self._neighbour_distance = neighbour_distance
        self._eta = eta
        self._in_line = in_line
        self.label_distance = LabelDistance(pool)
        self._ranks = np.empty(pool.size)
        self._ranked_at = np.full(pool.size, np.inf)  # the d_l of each rank

    def empty(self, rows: Indices) -> Floats:
        """m(empty) before any pick: outliers are judged once."""
        return self._discount.empty(self._pool.distance_to_covered[rows], self._neighbour_distance(rows))

    def evaluate(self, rows: Indices) -> Floats:
        to_labeled = self.label_distance.evaluate(rows)
        moved = to_labeled < self._ranked_at[rows]  # a pick is the nearest label of few rows
        if moved.any():
            self._rank(rows[moved], to_labeled[moved])
        return self._ranks[rows]

    def _rank(self, rows: Indices, to_labeled: Floats) -> None:
        if len(self._neighbour_distance.unsearched(rows)):
            self._in_line = self._neighbour_distance.unsearched(self._in_line)
            self._neighbour_distance(np.union1d(rows, self._in_line[:SEARCH_AHEAD]))
        rank = self._discount.rank(self._pool.probabilities[rows], to_labeled, self._neighbour_distance(rows))
        self._ranks[rows] = np.where(self.empty(rows) > self._eta, -np.inf, rank)
        self._ranked_at[rows] = to_labeled

    def commit(self, row: int) -> None:
        self.label_distance.commit(row)
