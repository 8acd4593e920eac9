"""Dense rows in groups that each fit a small box, so that one test spares a whole group a distant target."""

import numpy as np

from querypick.strategies.numerics.arrays import Floats, Indices

MOST_COLUMNS = 96  # with more, a box is seldom far from anything
GROUP_ROWS = 768
SAMPLED_ROWS = 48


def nearby_groups(matrix: Floats, rows: Indices) -> list[Indices]:
    """Positions in `rows`: the leaves of a k-d tree that cuts a column at its mean."""
    groups, pending = [], [np.arange(len(rows))]
    while pending:
        group = pending.pop()
        if len(group) <= GROUP_ROWS:
            groups.append(group)
            continue
        own = rows[group]
        sample = matrix[own[:: max(len(own) // SAMPLED_ROWS, 1)]]
        column = _partings(sample).argmax()
        is_low = matrix[own, column] < sample[:, column].mean()
        if is_low.all() or not is_low.any():
            is_low[::2] ^= True
        pending += [group.compress(is_low), group.compress(~is_low)]
    return groups


def _partings(sample: Floats) -> Floats:
    """For each column, how far a cut would put the rows from the other half. It favours indicators."""
    is_low = sample < sample.mean(axis=0)
    low = np.where(is_low, sample, sample.min(axis=0)).max(axis=0)
    high = np.where(is_low, sample.max(axis=0), sample).min(axis=0)
    share = is_low.mean(axis=0)
    return np.asarray(
        np.where(is_low, (1 - share) * (high - sample) ** 2, share * (sample - low) ** 2).sum(0)
    )


def squared_gaps(rows: Floats, targets: Floats) -> Floats:
    """From each column of `targets` to the box around `rows`, none of which can be any nearer."""
    sides = np.ascontiguousarray(rows.T)
    gaps = np.maximum(targets, sides.min(axis=1, keepdims=True))
    np.minimum(gaps, sides.max(axis=1, keepdims=True), out=gaps)
    gaps -= targets
    return np.asarray(np.einsum("ct,ct->t", gaps, gaps))
