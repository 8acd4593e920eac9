"""The default strategy: cover the rows that the model is likely to get wrong. docs/auto.md says why."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from querypick.strategies.base import Selection, Strategy
from querypick.strategies.methods.shared.belief import Discount
from querypick.strategies.methods.shared.coverage import (
    LEAST_WEIGHT,
    Demand,
    cover_greedily,
    shortlists_needed,
    uniform_draws,
)
from querypick.strategies.methods.shared.neighbourhood import NeighbourDistance
from querypick.strategies.methods.shared.novelty import pick_novel
from querypick.strategies.methods.shared.scaled_belief import ScaledBelief
from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.numerics.blocks import Embedding, squared_norms
from querypick.strategies.numerics.greedy import top
from querypick.strategies.numerics.neighbours import nearest
from querypick.strategies.pool import Pool
from querypick.strategies.run import Run
from querypick.strategies.targets.base import Guide, Offer

DISCOUNT = Discount()
MAX_NEIGHBOUR_DISTANCE = 100.0  # a row with no other row at all still has a weight
LEAST_WIDTH = 1e-9


class Auto(Strategy):
    """Maximises the mean over rows x of weight(x) max_z k(x, z), z being the labeled and picked rows.

    The kind of label has a `Guide`, which gives the weights and the space that is covered. Each weight is
    then multiplied by exp(-d_o), which fades outliers, and is all that remains without a model. The RBF
    kernel k is as wide as the median distance to a label.

    The weights average 1, and the score is what a pick adds to that mean, from 0 to 1. Rows of items are
    not covered: each has a worth of its own, and `novelty` keeps the batch varied.
    Cost: a few passes over the pool, plus shortlist x (shortlist + labeled).
    """

    name = "auto"
    summary = "The default: covers what the model is unsure of, and what no label has reached"
    gives_masses = True

    shortlist: int = Field(
        4096,
        ge=64,
        le=32_768,
        description="A pool of more rows than this is cut down to as many, by the seed",
    )

    @property
    def needs(self) -> Offer | None:
        return None

    def is_per_row(self, pool: Pool) -> bool:
        return pool.features is None

    def select(self, pool: Pool, batch_size: int, run: Run) -> Selection:
        guide = pool.target.guide(pool) if pool.has_model else _Spread(pool)
        if pool.features is None:
            return Selection(*pool.top(guide.priority, batch_size), pool_scores=guide.priority)
        sample = pool.sample(np.arange(pool.size), self.shortlist, "references")
        if not guide.covers:
            return pick_novel(pool, guide.priority, _width(pool, sample, guide.embedding(sample)), batch_size)
        neighbour_distance = NeighbourDistance(pool, self.shortlist, self.shortlist)
        size = self.shortlist * shortlists_needed(pool, batch_size, self.shortlist)
        guide.plan(pool.covered, batch_size)
        embed = guide.embedding(sample)
        rows, weights = _top_weighted(pool, guide, size, neighbour_distance)
        demand = Demand(rows, weights, guide.width(_width(pool, sample, embed)), embed)
        selection = cover_greedily(pool, demand, batch_size, self.shortlist, guide.priority, guide.gains)
        if "class_probabilities" not in pool.target.offers:
            return selection
        return _explained(
            pool, selection, neighbour_distance if neighbour_distance.exact else NeighbourDistance(pool)
        )


class _Spread(Guide):
    """Without a model, every row is worth the same."""

    def __init__(self, pool: Pool) -> None:
        super().__init__(pool)
        self.uncertainty, self.priority = np.ones(pool.size), uniform_draws(pool, "shortlist")


def _top_weighted(
    pool: Pool, guide: Guide, size: int, neighbour_distance: NeighbourDistance
) -> tuple[Indices, Floats]:
    """The `size` rows of a priority sample that weigh most, and their weights."""
    rows, stands_for = _priority_sample(pool, guide.uncertainty, round(size * guide.oversampling))
    weights = guide.weights(rows, stands_for)
    rows, weights = top(pool, rows, weights, size)
    weights = weights * np.exp(-DISCOUNT.beta * np.minimum(neighbour_distance(rows), MAX_NEIGHBOUR_DISTANCE))
    weights = np.maximum(weights, LEAST_WEIGHT * weights.max())
    return rows, weights / weights.mean()


def _priority_sample(pool: Pool, uncertainty: Floats, size: int) -> tuple[Indices, Floats]:
    """A priority sample, and how many rows each one drawn stands for.

    Rows are drawn in proportion to their uncertainty, so even a tiny boundary region is found.
    """
    rows = pool.population
    if len(rows) <= size:
        return pool.in_order(rows), np.ones(len(rows))
    drawn, priorities = top(pool, rows, (uncertainty / uniform_draws(pool, "survey"))[rows], size + 1)
    return drawn[:-1], np.maximum(priorities[-1] / uncertainty[drawn[:-1]], 1)


def _width(pool: Pool, sample: Indices, embed: Embedding) -> float:
    """The median distance to a covered row. With none, a spread that outliers cannot inflate."""
    if len(pool.covered):
        distances = nearest(embed(pool.points[sample]), embed(pool.covered), pool.run)
    else:
        shuffled = pool.features[pool.run.rng("spread").permutation(sample)]
        distances = np.sqrt(squared_norms(shuffled[1:] - shuffled[:-1]) / 2)
    apart = distances[distances > 0]
    return max(float(np.median(apart)), LEAST_WIDTH) if len(apart) else 1.0


def _explained(pool: Pool, selection: Selection, neighbour_distance: NeighbourDistance) -> Selection:
    """Adds the picks' belief masses, and with `score_all` every row's."""
    belief, picks = ScaledBelief(pool), selection.indices
    selection = replace(selection, masses=belief.masses(picks, neighbour_distance(picks)))
    if not pool.score_all:
        return selection
    rows = np.arange(pool.size)
    masses = None if pool.omit_masses else belief.masses(rows, neighbour_distance(rows))
    outliers = neighbour_distance.exceeds(rows, belief.outlier_distance)
    return replace(selection, pool_masses=masses, pool_outliers=outliers)
