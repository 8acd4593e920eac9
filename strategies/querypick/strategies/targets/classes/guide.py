"""What `auto` covers when labels are classes. docs/auto.md says why."""

import numpy as np

from querypick.strategies.models.classifiers import Classifier
from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.numerics.blocks import Embedding, Points, identity, map_rows, reduce_distances
from querypick.strategies.numerics.measures import lead, ranks
from querypick.strategies.numerics.neighbours import measure_found, nearest
from querypick.strategies.numerics.once import once
from querypick.strategies.space.sphere import UnitSphere
from querypick.strategies.targets.base import LEAST_UNCERTAINTY, Guide, Problem

HEDGE = 0.3
HEDGE_LABELS_PER_CLASS, HEDGE_LABELS = 30, 600
DISTANCE_RATE = 3.0  # at which belief in a margin fades with the distance to a label, as in USBF
CONTRADICTION_SHARE = 0.35
FOCUS_RATE = 1.2
MAX_FOCUS = 30.0
HEIGHT_PER_LABEL = 0.01
LEAST_HEIGHT = 0.25


class BoundaryGuide(Guide):
    """A row weighs (1.02 - margin^2) * doubt^focus.

    Doubt is a rank from 0 to 1. It is high where the margin is small or no label is near, and where the
    nearest labels contradict the model. Focus grows with the labels per class, which shifts the picks from
    covering the pool to covering the boundary. The kernel compares the rows' directions while labels are few,
    and their places later.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._margins = _hedged_margins(problem)
        self.priority, self.uncertainty = 1 - self._margins, 1 + LEAST_UNCERTAINTY - self._margins**2

    @property
    def oversampling(self) -> float:
        """The top 3 / (3 + focus) of the ranks hold about 95% of the weight."""
        return 1 + self._focus / 3

    def plan(self, covered: Points, count: int) -> None:
        self._pending = covered[len(self.problem.labels) :]

    def weights(self, rows: Indices, stands_for: Floats) -> Floats:
        weights = super().weights(rows, stands_for)
        if self._focus:
            weights *= self._doubt(rows, stands_for) ** self._focus
        return weights

    def embedding(self, sample: Indices) -> Embedding:
        problem = self.problem
        if len(problem.labeled_classes) < 2:
            return identity
        return UnitSphere.fit(
            problem.points[sample], max(HEIGHT_PER_LABEL * len(problem.labels), LEAST_HEIGHT)
        )

    @once
    def _focus(self) -> float:
        """0 while each class seen has one label, and about 5 with twenty."""
        labels, classes = len(self.problem.labels), len(self.problem.labeled_classes)
        return min(FOCUS_RATE * (labels / classes - 1) ** 0.5, MAX_FOCUS) if labels else 0.0

    def _doubt(self, rows: Indices, stands_for: Floats) -> Floats:
        """Ranks, and not values, so that it matters little how well the model is calibrated."""
        problem = self.problem
        to_labeled, contradiction = _compare_with_labels(problem, rows)
        distances = np.minimum(to_labeled, nearest(problem.points[rows], self._pending, problem.run))
        doubt = ranks(-self._margins[rows] * np.exp(-DISTANCE_RATE * distances), stands_for)
        if len(problem.labeled_classes) < 2:
            return doubt
        contradiction = ranks(contradiction, stands_for)
        return ranks((1 - CONTRADICTION_SHARE) * doubt + CONTRADICTION_SHARE * contradiction, stands_for)


def _hedged_margins(problem: Problem) -> Floats:
    """The margins, with a share of logistic regression's while `auto` has few labels.

    One label settles a whole cluster for the graph, but not for a simpler model of the caller's own.
    """
    classes = len(problem.labeled_classes)
    most_labels = min(HEDGE_LABELS_PER_CLASS * classes, HEDGE_LABELS)
    if problem.classifier_name != "auto" or classes < 2 or len(problem.labels) > most_labels:
        return problem.margins
    linear = Classifier(
        "logistic", problem.labeled_features, problem.labels, problem.class_count, problem.run
    )
    width = max(problem.class_count, 32)
    leads = map_rows(
        lambda span: lead(linear.probabilities(problem.features[span])), problem.size, width, problem.run
    )
    return (1 - HEDGE) * problem.margins + HEDGE * leads


def _compare_with_labels(problem: Problem, rows: Indices) -> tuple[Floats, Floats]:
    """From one product: each row's distance to the nearest label, and how far labels contradict the model.

    That grows with the distance to a label of the predicted class, over that to a label of any other.
    """
    order = np.argsort(problem.labels, kind="stable")
    classes, starts = np.unique(problem.labels[order], return_index=True)
    points, labeled = problem.points[rows], problem.labeled[order]

    def compare(span: slice, tile: Floats) -> tuple[Indices, Floats]:
        to_class = np.maximum(np.minimum.reduceat(tile, starts, axis=1), 0)
        predicted = problem.outputs[rows[span]].argmax(axis=1)[:, None] == classes
        to_predicted = to_class.min(axis=1, where=predicted, initial=np.inf)
        to_rival = to_class.min(axis=1, where=~predicted, initial=np.inf)
        return tile.argmin(axis=1), np.arctan2(to_predicted, to_rival, dtype=np.float64)

    blocks = reduce_distances(points, labeled, compare, problem.run, "comparing with labels")
    closest, contradiction = map(np.concatenate, zip(*blocks, strict=True))
    return measure_found(points, labeled, closest, None, problem.run), contradiction
