"""Signs of whether more labels will help, from one request alone."""

import numpy as np

from querypick.common.results import Signals
from querypick.strategies.numerics.arrays import Indices
from querypick.strategies.numerics.blocks import reduce_distances
from querypick.strategies.numerics.neighbours import nearest
from querypick.strategies.pool import Pool

SAMPLE = 2048
# A labeled row explores what lies within this quantile of the distances between rows.
NEIGHBOURHOOD = 0.02


def measure_signals(pool: Pool, previous: Indices | None) -> tuple[Signals, Indices | None]:
    """The signals, and the predictions to send back in the next round."""
    unexplored = None if pool.features is None else unexplored_share(pool)
    if not pool.has_model:
        return Signals(None, unexplored, None), None
    ambiguity = pool.target.ambiguity(pool)
    if "previous_predictions" not in pool.target.other_fields:
        return Signals(ambiguity, unexplored, None), None
    predictions = pool.probabilities.argmax(axis=1)
    agreement = None if previous is None else kappa(previous, predictions)
    return Signals(ambiguity, unexplored, agreement), predictions


def unexplored_share(pool: Pool) -> float:
    """The share of rows with no labeled or pending row among the nearest 2% of the pool."""
    rows = pool.sample(np.arange(pool.size), SAMPLE, "signals")
    points = pool.points[rows].gathered()
    rank = min(len(rows) - 1, max(1, round(NEIGHBOURHOOD * len(rows))))
    radii = np.concatenate(
        reduce_distances(points, points, lambda _, tile: np.partition(tile, rank, axis=1)[:, rank], pool.run)
    )
    return float(np.mean(nearest(points, pool.covered, pool.run) ** 2 > np.maximum(radii, 0)))


def kappa(previous: Indices, current: Indices) -> float | None:
    """Cohen's kappa over the rows that have a previous prediction."""
    known = previous >= 0
    if not known.any():
        return None
    previous, current = previous[known], current[known]
    classes = max(previous.max(), current.max()) + 1
    chance = (
        np.bincount(previous, minlength=classes) @ np.bincount(current, minlength=classes) / len(current) ** 2
    )
    return 1.0 if chance == 1 else float((np.mean(previous == current) - chance) / (1 - chance))
