"""The target of regression."""

import numpy as np

from querypick.strategies.models.extra_trees import FOLDS, MAX_ROWS_OF_VALUES, TREES_PER_FOLD_OF_VALUES
from querypick.strategies.models.graph import MAX_LANDMARKS
from querypick.strategies.models.intervals import LEAST_ERRORS, chance_beyond
from querypick.strategies.models.kernel import BASIS_ROWS
from querypick.strategies.models.regressor import HIGH, LOW, SHAPE, SPREAD, VALUE, Regressor
from querypick.strategies.models.ridge import MAX_CENTRES
from querypick.strategies.models.warping import Standard, root_mean_square
from querypick.strategies.numerics.arrays import Floats, Hashes, Indices, Labels, Mask, Matrix
from querypick.strategies.run import Run
from querypick.strategies.targets.base import (
    Guide,
    Measure,
    Predictions,
    Problem,
    Reviewing,
    Suspicion,
    Target,
)
from querypick.strategies.targets.inputs import Given, Sent, Work
from querypick.strategies.targets.numbers.given import checked_labels, given_model, member_moments
from querypick.strategies.targets.numbers.guide import VarianceGuide, relative_variances
from querypick.strategies.targets.numbers.review import review

GROUPS = 3


class Numbers(Target):
    """A label is a value. A row's doubt is its squared spread, as a share of the pool's largest."""

    name = "regression"
    offers = frozenset({"least_confidence", "vote_entropy", "information", "predictions"})
    model_fields = ("model_values", "member_values", "model_spread")
    other_fields = ("labeled_model_values", "labeled_model_spread")
    members_field = "member_values"
    outputs_name = "a model's values or spread"
    without_model = "no model_spread or member_values, and fewer than two different values labeled"
    needs_tolerance = True

    def check_labels(self, sent: Sent) -> tuple[Labels, int]:
        return checked_labels(sent), 0

    def check_model(self, sent: Sent, size: int, labels: Labels, classes: int, run: Run) -> Given:
        return given_model(sent, size, labels, run)

    def codes(self, labels: Labels) -> Indices:
        """Low, middle and high values. Equal ones stay together."""
        ordered = np.sort(labels)
        ranks = np.searchsorted(ordered, labels) + np.searchsorted(ordered, labels, "right")
        return np.unique(ranks * GROUPS // max(2 * len(labels), 1), return_inverse=True)[1]

    def can_fit(self, labels: Labels) -> bool:
        """A few equal values say nothing of how far the others lie."""
        return len(labels) >= LEAST_ERRORS or bool(len(labels) and np.ptp(labels))

    def fit(self, problem: Problem, unlabeled: Matrix) -> Regressor:
        return Regressor(
            problem.labeled_features,
            problem.labels,
            problem.run,
            unlabeled=unlabeled,
            varying=problem.varying,
        )

    def outputs(self, model: Regressor, features: Matrix, prior: Floats | None) -> Floats:
        return model.outputs(features)

    def doubts(self, problem: Problem) -> Floats:
        return relative_variances(problem.outputs[:, SPREAD])

    def absolute_doubts(self, problem: Problem) -> Floats:
        return problem.outputs[:, SPREAD]

    def uncertainty(self, problem: Problem, measure: Measure) -> Floats:
        if measure == "least_confidence" or problem.members is None:
            return problem.doubts
        return relative_variances(member_moments(problem.members, problem.run)[:, 1])

    def ambiguity(self, problem: Problem) -> float:
        """The share of the values' variance that the spread makes up."""
        outputs = problem.outputs
        values = outputs[:, VALUE] if outputs.shape[1] > VALUE else problem.labels
        spread = root_mean_square(outputs[:, SPREAD])
        return (
            float(spread and spread / np.hypot(spread, Standard.fit(values).unit if len(values) else 0)) ** 2
        )

    def guide(self, problem: Problem) -> Guide:
        return VarianceGuide(problem)

    def row_bytes(self, work: Work) -> int:
        """The outputs and their copies. With features, `auto` fits a model even beside the caller's."""
        rows = 160 * (work.rows + work.labeled_rows) + 10 * work.rows * work.members
        if not work.row_width:
            return rows
        return rows + 40 * BASIS_ROWS**2 + (_regressor_bytes(work) if work.classifier is None else 0)

    def model_bytes(self, work: Work) -> int:
        return _regressor_bytes(work)

    def block_bytes(self, work: Work) -> int:
        return min(6 * (work.rows + work.labeled_rows) * MAX_CENTRES, 16 * work.threads << 20)

    def predict(self, outputs: Floats, tolerance: float | None) -> Predictions | None:
        if outputs.shape[1] <= VALUE:
            return None
        values = outputs[:, VALUE].copy()
        if outputs.shape[1] <= LOW:
            return Predictions(values, None)
        doubts = None
        if tolerance is not None:
            reaches = (values - outputs[:, LOW], outputs[:, HIGH] - values)
            below, above = (chance_beyond(tolerance, reach, outputs[:, SHAPE]) for reach in reaches)
            doubts = (below + above) / 2
        return Predictions(values, doubts, outputs[:, [LOW, HIGH]])

    def is_error(self, predictions: Labels, labels: Labels, tolerance: float | None) -> Mask:
        return np.asarray(~(np.abs(predictions - labels) <= (tolerance or 0)))

    def hashes(self, labels: Labels, names: Hashes) -> Hashes:
        return Run().lottery((labels.astype(np.float64) + 0.0).view(np.uint64), "value")  # -0.0 becomes 0.0

    def review(self, sent: Sent, reviewing: Reviewing) -> Suspicion:
        return review(sent, reviewing)

    def review_bytes(self, work: Work) -> int:
        return (200 + 8 * work.row_width) * work.labeled_rows


def _regressor_bytes(work: Work) -> int:
    """Copies of the landmarks and labeled rows, kernel systems, and trees."""
    labels = work.labeled_rows
    nodes, centres = min(work.rows + labels, MAX_LANDMARKS), min(labels, MAX_CENTRES)
    systems = (36 if labels == centres else 44 + 24 * work.threads) * centres**2
    trees = 2 * FOLDS * TREES_PER_FOLD_OF_VALUES * min(labels, MAX_ROWS_OF_VALUES) * 96
    return 24 * work.row_width * (nodes + labels) + systems + trees + (8 << 20)
