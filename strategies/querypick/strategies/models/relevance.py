"""What the labels say about the columns: which matter (automatic relevance determination), and along which
directions a class varies anyway.
"""

import numpy as np
from scipy.optimize import minimize

from querypick.strategies.models.member import one_hot
from querypick.strategies.models.ridge import INTERCEPT, evenly, inverse_root
from querypick.strategies.models.views import embedded_groups, scaled, unchanged
from querypick.strategies.numerics.arrays import Floats, Indices, Labels
from querypick.strategies.numerics.blocks import LOWEST_EXPONENT, Points, squared_distances
from querypick.strategies.run import Run

MAX_ROWS = 256
NOISE = 0.05
RATE = 4 / 3  # of squared distances, before the labels have their say
FAINT = -3.0  # a twentieth of the variance
LOG_BOUNDS = (-10.0, 4.0)


def column_factors(rows: Floats, codes: Indices, run: Run) -> Floats:
    """A factor for each column of a table."""
    columns = rows.shape[1]
    return _factors(Evidence(rows, codes, np.arange(columns)), np.zeros(columns), 1.0, 8, run)


def group_factors(nodes: Floats, labeled: Floats, codes: Indices, groups: Indices, run: Run) -> Floats | None:
    """A factor for each column, the same within a group, that keeps the `nodes`' total variance.

    An embedding spreads its variance over hundreds of directions, so one unrelated column of like variance
    decides which rows are near. The other groups therefore stay faint unless the labels speak for them.
    None unless there is an embedding and another group.
    """
    embedded = embedded_groups(nodes, groups)
    if len(embedded) == 1 or not embedded.any():
        return None
    evidence = Evidence(scaled(unchanged, nodes)(labeled), codes, groups)
    factors = _factors(evidence, np.where(embedded, 0.0, FAINT), 2.5, 20, run)
    return np.asarray(factors / np.sqrt(np.average(factors**2, weights=nodes.var(axis=0))), np.float32)


def _factors(evidence: "Evidence", expected: Floats, freedom: float, steps: int, run: Run) -> Floats:
    logs = likeliest_logs(evidence, expected, freedom, steps, run)
    return np.asarray(np.exp(logs[evidence.groups] / 2), np.float32)


def likeliest_logs(evidence: "Evidence", expected: Floats, freedom: float, steps: int, run: Run) -> Floats:
    """The argument of `Evidence.loss`, under a normal prior. A group's has the deviation `freedom`."""
    means, spreads = np.r_[expected, 0, 0], np.r_[np.full(len(expected), freedom), 1, 1]

    def objective(logs: Floats) -> tuple[float, Floats]:
        run.check()
        loss, slopes = evidence.loss(logs)
        surprise = (logs - means) / spreads
        return loss + float(surprise @ surprise) / 2, slopes + surprise / spreads

    logs = means
    if evidence.exists:
        # A faint group has almost no slope, so the search also starts from the columns as they are.
        starts = np.unique([means, np.zeros_like(means)], axis=0)
        settings = {"bounds": [LOG_BOUNDS] * len(means), "options": {"maxfun": steps, "maxiter": steps}}
        found = [minimize(objective, start, jac=True, method="L-BFGS-B", **settings) for start in starts]
        logs = min(found, key=lambda result: result.fun).x
    return np.asarray(logs)


class Evidence:
    """The marginal likelihood of the labels under a Matern process (Rasmussen and Williams 2006, eq. 5.9).

    The labels are classes, or rows of numbers.
    """

    def __init__(self, rows: Floats, labels: Labels, groups: Indices) -> None:
        if labels.ndim == 1:
            chosen = _paired_rows(labels)
            classes, codes = np.unique(labels[chosen], return_inverse=True)
            targets = one_hot(codes, len(classes)).astype(np.float64)
            self._rank, self.exists = len(classes) - 1, 1 < len(classes) < len(codes)
        else:
            chosen = evenly(len(labels), MAX_ROWS)
            targets = labels[chosen].astype(np.float64)
            self._rank, self.exists = labels.shape[1], len(chosen) > 2 and bool(np.ptp(targets, axis=0).any())
        self._rows, self._targets = (
            rows[chosen].astype(np.float64),
            targets - targets.sum(axis=0) / max(len(chosen), 1),
        )
        self.groups = groups

    def loss(self, logs: Floats) -> tuple[float, Floats]:
        """Its negative logarithm, with the slopes. `logs` scale each group's squared distances, then all
        of them, and then the noise. The signal's variance is at its best value.
        """
        rows, targets, count = self._rows, self._targets, len(self._targets)
        rates, noise = RATE * np.exp(logs[self.groups] + logs[-2]), NOISE * np.exp(logs[-1])
        points = Points.of(rows * np.sqrt(rates))
        distances = np.sqrt(np.clip(squared_distances(points, points), 0, LOWEST_EXPONENT**2))
        decay = np.exp(-distances)
        root = inverse_root((1 + distances) * decay + INTERCEPT + noise * np.eye(count))
        inverse = root.T @ root
        weights = inverse @ targets
        misfit = np.vdot(weights, targets)
        loss = self._rank * (count / 2 * np.log(misfit) - np.log(root.diagonal()).sum())
        by_kernel = self._rank / 2 * (inverse - count / misfit * weights @ weights.T)
        by_pair = by_kernel * decay
        by_column = rates * np.einsum("ij,ij->j", by_pair @ rows - by_pair.sum(axis=1)[:, None] * rows, rows)
        return float(loss), np.r_[
            np.bincount(self.groups, by_column), by_column.sum(), noise * by_kernel.trace()
        ]


def _paired_rows(codes: Indices) -> Indices:
    """At most `MAX_ROWS` rows. Only rows that share a class tell what matters, so classes come in fours."""
    if len(codes) <= MAX_ROWS:
        return np.arange(len(codes))
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(len(codes))
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
    by_class = shuffled[np.argsort(firsts[places][shuffled], kind="stable")]
    fours = rng.choice(len(codes) // 4, MAX_ROWS // 4, replace=False)
    return np.asarray(by_class[(4 * fours[:, None] + np.arange(4)).ravel()])


def whitening(rows: Floats, codes: Indices) -> Floats:
    """The map under which rows vary about their class's mean alike in all directions, shrunk towards none."""
    count, columns = rows.shape
    rows = rows.astype(np.float64)
    sums = np.zeros((codes.max() + 1, columns))
    np.add.at(sums, codes, rows)
    offsets = rows - sums[codes] / np.bincount(codes)[codes, None]
    scatter = offsets.T @ offsets / count
    shrinkage = 2 * (0.01 + columns / count) * (scatter.trace() + 1e-3) / columns
    return inverse_root(scatter + shrinkage * np.eye(columns)).T.astype(np.float32)
