"""How numbers steer `auto`: label where that most lowers the pool's expected squared error."""

from collections.abc import Callable

import numpy as np

from querypick.strategies.models.kernel import BASIS_ROWS
from querypick.strategies.models.metric import weighs_columns
from querypick.strategies.models.regressor import DISAGREEMENT, SPREAD, VALUE, Regressor
from querypick.strategies.models.relevance import NOISE
from querypick.strategies.models.ridge import INTERCEPT, inverse_root, matern
from querypick.strategies.models.views import TINY
from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.numerics.blocks import (
    Embedding,
    Points,
    identity,
    map_rows,
    row_width,
    squared_norms,
    stack,
)
from querypick.strategies.numerics.greedy import Gains
from querypick.strategies.numerics.once import once
from querypick.strategies.targets.base import LEAST_UNCERTAINTY, Guide, Problem

REFERENCE_ROWS = 1024
# A label is taken for this much noisier than it is, since the learner is not the process that plans for it.
CAUTION = 4.0


def relative_variances(spread: Floats) -> Floats:
    """From 0 to 1. Rounded to float32, so that the labels' unit leaves no trace."""
    return np.square(spread / (spread.max() or 1)).astype(np.float32).astype(np.float64)


class VarianceGuide(Guide):
    """Rows weigh as their squared spread, in a space whose columns count as far as the labels depend on them.

    A pick is worth its `VarianceReduction`. Past `BASIS_ROWS` labeled, pending and picked rows, where that
    grows slow, it is worth the coverage that it adds in the same space.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        can_fit = problem.features is not None and problem.target.can_fit(problem.labels)
        self._model: Regressor | None = problem.model if can_fit else None
        self._covered: Points | None = None

    def plan(self, covered: Points, count: int) -> None:
        self._covered = covered if len(covered) + count <= BASIS_ROWS else None

    @once
    def priority(self) -> Floats:
        problem = self.problem
        if self._model is None or problem.given_outputs is None or problem.doubts.any():
            return problem.doubts
        # The caller's model has no spread. It is likely wrong where the server's is unsure, or disagrees.
        own = self._model.outputs(problem.features)
        gaps = own[:, VALUE] - problem.outputs[:, VALUE] if problem.outputs.shape[1] > VALUE else 0
        return relative_variances(np.hypot(own[:, SPREAD], DISAGREEMENT**0.5 * gaps))

    @once
    def uncertainty(self) -> Floats:
        return np.asarray(self.priority / (self.priority.mean() or 1) + LEAST_UNCERTAINTY)

    def embedding(self, sample: Indices) -> Embedding:
        return self._embed

    @once
    def _embed(self) -> Embedding:
        """Each column gets the mean of two shares of the variance: the kernel's, and the trees'."""
        if (model := self._model) is None:
            return identity
        factors = model.metric.factors
        if weighs_columns(model.nodes) and model.importances.any():
            variances = model.nodes.var(axis=0, dtype=np.float64)
            by_trees = model.importances / model.importances.sum() * (variances @ factors**2)
            # A column that is all but constant would be blown up without end.
            squares = factors**2 + by_trees / np.maximum(variances, 1e-6 * variances.max() + TINY)
            factors = np.sqrt(squares / 2).astype(np.float32)
        return lambda points: Points.of(model.view(points.values) * factors)

    def gains(self, coverage: Gains, rows: Indices, weights: Floats, picked: Indices) -> Gains:
        if self._covered is None:
            return coverage
        noise = CAUTION * (NOISE if self._model is None else self._model.metric.noise)
        reduction = VarianceReduction(
            self.problem, self._embed, self._covered, *_references(rows, weights), noise
        )
        for row in picked:
            reduction.commit(row)
        return reduction


def _references(rows: Indices, weights: Floats) -> tuple[Indices, Floats]:
    """A systematic sample in proportion to the weights, with the weight that each row then stands for."""
    if len(rows) <= REFERENCE_ROWS:
        return rows, weights
    totals = np.cumsum(weights)
    marks = (np.arange(REFERENCE_ROWS) + 0.5) * totals[-1] / REFERENCE_ROWS
    places, counts = np.unique(np.searchsorted(totals, marks), return_counts=True)
    return rows[places], counts.astype(np.float64)


class VarianceReduction:
    """How far a row's label would lower the weighted mean variance of a Matern process at the references.

        gain(z) = sum_x weight(x) cov(x, z)^2 / (var(z) + noise)        (Cohn et al. 1996)

    The covariance is that left by the covered and picked rows, and needs no labels. It is k(x, z) less
    e(x) . e(z), with e(x) = R k(observed, x), and each pick adds a row to the triangular R. A gain can rise a
    little after a pick elsewhere, which lazy selection cannot follow, so a row keeps its lowest.
    """

    def __init__(
        self,
        problem: Problem,
        embed: Embedding,
        covered: Points,
        rows: Indices,
        weights: Floats,
        noise: float,
    ) -> None:
        self._problem, self._noise = problem, noise
        self._seen: Callable[[Indices], Points] = lambda rows: embed(problem.points[rows])
        self._references, self._observed = self._seen(rows), embed(covered)
        self._weights = (weights / weights.sum() / (1 + INTERCEPT)).astype(np.float32)
        self._lowest = np.full(problem.size, np.inf)
        count = len(covered)
        self._root = np.zeros((BASIS_ROWS, BASIS_ROWS), np.float32)
        self._explained = np.zeros((BASIS_ROWS, len(rows)), np.float32)
        if count:
            precise = Points.of(self._observed.values.astype(np.float64))
            self._root[:count, :count] = inverse_root(_prior(precise, precise) + noise * np.eye(count))
            self._explained[:count] = self._root[:count, :count] @ _prior(self._observed, self._references)

    def evaluate(self, rows: Indices) -> Floats:
        def gains(span: slice) -> Floats:
            _, covariances, variances = self._posterior(self._seen(rows[span]))
            return np.asarray(np.square(covariances, out=covariances) @ self._weights / variances, np.float64)

        width = max(len(self._references), len(self._observed), row_width(self._problem.features))
        self._lowest[rows] = np.minimum(
            self._lowest[rows], map_rows(gains, len(rows), width, self._problem.run)
        )
        return self._lowest[rows]

    def commit(self, row: int) -> None:
        point, count = self._seen(np.array([row])), len(self._observed)
        (explained,), (covariances,), (variance,) = self._posterior(point)
        self._root[count, : count + 1] = np.r_[-explained @ self._root[:count, :count], 1] / variance**0.5
        self._explained[count] = covariances / variance**0.5
        self._observed = Points(
            stack(self._observed.values, point.values), np.r_[self._observed.norms, point.norms]
        )

    def _posterior(self, points: Points) -> tuple[Floats, Floats, Floats]:
        """e, the covariances with the references, and the variances of the labels."""
        count = len(self._observed)
        explained = _prior(points, self._observed) @ self._root[:count, :count].T
        covariances = _prior(points, self._references)
        covariances -= explained @ self._explained[:count]
        return explained, covariances, np.maximum(1 + INTERCEPT - squared_norms(explained), 0) + self._noise


def _prior(left: Points, right: Points) -> Floats:
    kernel = matern(left, right)
    kernel += INTERCEPT
    return kernel
