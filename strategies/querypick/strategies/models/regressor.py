"""The model of numeric labels: members weighed by their held-out errors, which also give its intervals.

docs/regression.md says what each member is for.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from querypick.strategies.models.ensemble import STACKED_ROWS
from querypick.strategies.models.extra_trees import regression_trees
from querypick.strategies.models.graph import landmarks
from querypick.strategies.models.intervals import LEAST_ERRORS, Calibration
from querypick.strategies.models.member import Member, cross_fitted
from querypick.strategies.models.metric import Metric, learned_metric, weighs_columns
from querypick.strategies.models.relevance import MAX_ROWS
from querypick.strategies.models.ridge import MAX_CENTRES, evenly, kernel_ridge, linear_ridge, matern
from querypick.strategies.models.stacking import convex_weights
from querypick.strategies.models.views import TINY, in_use, scaled, short_tailed, unchanged
from querypick.strategies.models.warping import Standard, Warp, root_mean_square
from querypick.strategies.numerics.arrays import Floats, Indices, Mask, Matrix
from querypick.strategies.numerics.blocks import map_rows, row_width
from querypick.strategies.run import Run, single_threaded_blas
from querypick.strategies.space.copies import fingerprints

# The columns of a model's outputs. A caller's may end after SPREAD or VALUE.
SPREAD, VALUE, LOW, HIGH, SHAPE = range(5)
METRIC_FOLDS = 3
DISAGREEMENT = 2.0  # the weight of the squared gap between the trees and the kernel, in a row's spread
FLOORS = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)  # tried as the part of a row's variance that all rows share
PILED_SHARE, PILED_ROWS = 0.1, 3  # so many labels at the lowest or highest value make it a limit


class Scores(NamedTuple):
    """What the members say of some rows, in standard units."""

    values: Floats  # rows x (members x scales)
    variances: Floats  # of the trees, on the labels' own scale and on the warped one
    gaps: Floats  # between the trees and the learned kernel


class Regressor:
    """A fitted model, the same on any number of threads, and in any unit and offset of the labels.

    Rows are float32 in units of the data's scale, and the labeled ones, at least two, are sorted by content.
    If the labels are skewed or heavy-tailed, every member fits them twice: as they are, and warped.
    """

    def __init__(
        self,
        labeled: Matrix,
        values: Floats,
        run: Run,
        *,
        unlabeled: Matrix | None = None,
        varying: Mask | None = None,
    ) -> None:
        self._run, self._count = run, len(values)
        self._standard = Standard.fit(values)
        standard = self._standard(values)
        self._warp, self._limits = Warp.fit(standard), _limits(standard)
        self._scales = 1 if self._warp.width is None else 2
        responses = np.column_stack([standard, self._warp(standard)][: self._scales])
        with single_threaded_blas():
            nodes = landmarks([labeled] if unlabeled is None else [labeled, unlabeled], run, varying)
            self.view = in_use(nodes, labeled)
            self.nodes, labeled = self.view(nodes), self.view(labeled)
            run.report("fitting the regressor", 0, 2)
            self._trees, self.importances = regression_trees(labeled, responses, run)
            run.report("fitting the regressor", 1, 2)
            self.metric = learned_metric(labeled, responses[:, -1], run)
        self._labeled, self._responses = labeled, responses
        self._members: list[Member] = []

    def outputs(self, features: Matrix) -> Floats:
        """Of any rows, in the labels' units."""
        # BLAS rounds a row by its place in a block, so distinct rows are scored in the order of their hashes.
        _, distinct, places = np.unique(
            fingerprints(features, self._run), return_index=True, return_inverse=True
        )

        def block(span: slice) -> Floats:
            rows = self.view(features[distinct[span]])
            return self._outputs(self._scores([each.scores(rows) for each in (self._trees, *self._members)]))

        return self._mapped(block, len(distinct), row_width(features))[places]

    def held_out(self) -> Floats:
        """The outputs for the labeled rows, from members that did not see the row's own label."""
        rows = np.arange(self._count)
        return self._mapped(lambda span: self._outputs(self._held_out(rows[span])), len(rows), 1)

    def _mapped(self, block: Callable[[slice], Floats], rows: int, width: int) -> Floats:
        if not rows:
            return np.empty((0, SHAPE + 1))
        with single_threaded_blas():
            if not self._members:
                self._stack()
            return map_rows(block, rows, max(width // 2, min(self._count, MAX_CENTRES) // 4, 64), self._run)

    def _stack(self) -> None:
        """Waits for the first prediction: beside a caller's spread, the trees and the metric suffice."""
        labeled, responses, run = self._labeled, self._responses, self._run
        self._members = [
            _learned_kernel(self.metric, labeled, responses, run),
            *_plain_members(self.nodes, labeled, responses, run),
        ]
        rows = evenly(self._count, STACKED_ROWS)
        self._calibrate(responses[rows, 0].astype(np.float64), rows)

    def _held_out(self, rows: Indices) -> Scores:
        return self._scores([member.held_out(rows) for member in (self._trees, *self._members)])

    def _scores(self, tables: list[Floats]) -> Scores:
        self._run.check()
        means, squares = np.hsplit(tables[0].astype(np.float64), 2)
        values = np.stack([means, *tables[1:]], axis=1)
        values[:, :, 1:] = self._warp.inverse(values[:, :, 1:])
        np.clip(values, *self._limits, out=values)
        gaps = values[:, 0, 0] - values[:, 1, 0]
        return Scores(values.reshape(len(values), -1), np.maximum(squares - means**2, 0), gaps)

    def _calibrate(self, truth: Floats, rows: Indices) -> None:
        scores, warp = self._held_out(rows), self._warp
        # On the labels' own scale a few huge errors would decide alone, so the warped ones count as much.
        tables = [scores.values - truth[:, None], warp(scores.values) - warp(truth)[:, None]]
        tables = [table / max(min(map(root_mean_square, table.T)), TINY) for table in tables]
        self._weights = convex_weights(np.vstack(tables) / 2**0.5)
        used = self._weights.reshape(-1, self._scales).sum(axis=1) > 0
        used[:2] = True  # the trees and the learned kernel also give the spread
        self._members = [member for member, kept in zip(self._members, used[1:], strict=True) if kept]
        errors = warp(truth) - warp(scores.values @ self._weights)
        self._weights = self._weights[np.repeat(used, self._scales)]
        variances = scores.variances[:, -1]

        def misfit(floor: float) -> float:
            """Of Laplace errors, whose common factor is at its best."""
            scales = np.sqrt(variances + floor)
            return float(np.log(np.abs(errors / scales).mean() + TINY) + np.log(scales).mean())

        # Trees that learned from few labels may all agree, and a few errors cannot say how their size varies.
        usual = max(float(variances.mean()), 0.1 * float(np.mean(errors**2)), TINY)
        shares = FLOORS if len(errors) >= LEAST_ERRORS else FLOORS[-1:]
        self._floor = min((share * usual for share in shares), key=misfit)
        self._calibration = Calibration.fit(errors / np.sqrt(variances + self._floor))

    def _outputs(self, scores: Scores) -> Floats:
        values = np.einsum("ij,j->i", scores.values, self._weights)
        warped = self._warp(values)
        reach = self._calibration.bound * np.sqrt(scores.variances[:, -1] + self._floor)
        low = np.minimum(self._warp.inverse(warped - reach), values)
        high = np.maximum(self._warp.inverse(warped + reach), values)
        spread = np.sqrt(scores.variances[:, 0] + DISAGREEMENT * scores.gaps**2)
        return np.column_stack(
            [
                self._standard.unit * spread,
                *map(self._standard.inverse, (values, low, high)),
                np.full(len(values), self._calibration.shape),
            ]
        )


def _limits(standard: Floats) -> tuple[float, float]:
    """No member strays more than the labels' range beyond them, nor past an end at which they pile up."""
    low, high = float(standard.min()), float(standard.max())
    piled = max(PILED_SHARE * len(standard), PILED_ROWS)
    below, above = ((high - low) * (np.count_nonzero(standard == end) < piled) for end in (low, high))
    return low - below, high + above


def _learned_kernel(metric: Metric, labeled: Matrix, responses: Floats, run: Run) -> Member:
    def ridge(metric: Metric) -> Member:
        return kernel_ridge(matern, metric, labeled, responses, metric.noise, run)

    def without(taught: Mask) -> Member:
        return ridge(learned_metric(labeled[taught], responses[taught, -1], run))

    member = ridge(metric)
    if len(responses) > 2 * MAX_ROWS or not weighs_columns(labeled):
        return member
    # A factor for each column flatters the rows that it was learned from, if those are most of them.
    return Member(member.scores, cross_fitted(without, responses, METRIC_FOLDS).held_out)


def _plain_members(nodes: Matrix, labeled: Matrix, responses: Floats, run: Run) -> Iterator[Member]:
    dense = not sparse.issparse(nodes)
    tamed = scaled(short_tailed(nodes), nodes) if dense else unchanged
    yield kernel_ridge(matern, scaled(tamed, nodes, 0.87), labeled, responses, 0.3, run)
    if min(labeled.shape) <= MAX_CENTRES:
        yield linear_ridge(unchanged, labeled, responses, 0.02, run)
        yield linear_ridge(tamed, labeled, responses, 0.5, run)
