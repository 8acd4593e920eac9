"""Learning active learning (Konyushkova et al. 2017). `scripts/train_lal.py` makes `lal.npz`."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

import numpy as np

from querypick.common.choices import ClassifierName
from querypick.strategies.base import DefersOutliers, Selection
from querypick.strategies.models.forest import grow_forest
from querypick.strategies.numerics.arrays import Floats, Indices, Matrix
from querypick.strategies.numerics.blocks import map_rows
from querypick.strategies.numerics.measures import top_two
from querypick.strategies.pool import Pool
from querypick.strategies.run import Run

if TYPE_CHECKING:
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.tree import DecisionTreeClassifier

TREES = 32


class Lal(DefersOutliers):
    """A regressor predicts how far a row's label would lower the error of a random forest.

    It reads three numbers about the row and five about the forest, and was trained on synthetic tasks of two
    Gaussians. The score is the predicted fall in error beyond that of an average row.

    The paper has two classes; here each row is described by its top two. The caller's probabilities, if sent,
    take the place of the forest's. The forest is always fitted, whatever `classifier` says, so labels of two
    classes are needed. A row's score does not depend on the other picks. Cost: pool x trees.
    """

    name = "lal"
    summary = "Rows that a regressor, trained on synthetic tasks, expects to help a random forest most"

    def fits(self, asked_for: ClassifierName, has_probabilities: bool) -> ClassifierName | None:
        return "forest"

    def can_run(self, pool: Pool) -> bool:
        return len(pool.labeled_classes) >= 2

    def is_per_row(self, pool: Pool) -> bool:
        return True

    def select(self, pool: Pool, batch_size: int, run: Run) -> Selection:
        forest = Forest(pool.labeled_features, pool.labels, pool.class_count, run)
        given = pool.given_outputs

        def describe(span: slice) -> Floats:
            return forest.describe_rows(pool.features[span], None if given is None else given[span])

        def predict(span: slice) -> Floats:
            return shipped().predict(np.hstack([rows[span], np.tile(state, (span.stop - span.start, 1))]))

        rows = map_rows(describe, pool.size, max(TREES, pool.class_count), run)
        state = forest.describe_state(rows)
        scores = map_rows(predict, pool.size, 4 * len(shipped().roots), run)
        picks = pool.top(scores, batch_size)
        return Selection(*picks, pool_scores=scores, classifier="forest")


def _tree_votes(tree: "DecisionTreeClassifier", block: Matrix) -> Indices:
    leaves = tree.apply(block, check_input=False)
    return np.asarray(tree.classes_[tree.tree_.value[:, 0].argmax(axis=1)][leaves])


class Forest:
    """Gives the numbers that describe a random forest and a row to the regressor, in training and in use."""

    def __init__(self, features: Matrix, labels: Indices, class_count: int, run: Run) -> None:
        self._run = run
        self._class_count = class_count
        self._label_counts = np.bincount(labels, minlength=class_count)
        self.trees = grow_forest(features, labels, run, TREES)
        self._summary = [
            self._out_of_bag_accuracy(features, labels),
            np.square(sum(tree.feature_importances_ for tree, _ in self.trees) / TREES).sum(),
            np.mean([tree.get_depth() for tree, _ in self.trees]),
            len(labels),
        ]

    def votes(self, block: Matrix) -> Indices:
        """Rows x trees."""
        return np.stack([_tree_votes(tree, block) for tree, _ in self.trees], axis=1)

    def describe_rows(self, block: Matrix, probabilities: Floats | None = None) -> Floats:
        """Between a row's top two classes: the top one's chance, the trees' spread, and its share of labels.

        The classes and the chance come from `probabilities` if given, and otherwise from the votes.
        """
        shares = self._tally(self.votes(block), np.ones(1)) / TREES
        chances = shares if probabilities is None else probabilities
        rows, (first, second) = np.arange(len(shares)), top_two(chances)
        for_first, for_second = shares[rows, first], shares[rows, second]
        labeled_first, labeled_second = self._label_counts[first], self._label_counts[second]
        columns = [
            chances[rows, first] / (chances[rows, first] + chances[rows, second]),
            np.sqrt(np.maximum(for_first + for_second - (for_first - for_second) ** 2, 0)) / 2,
            (labeled_first + 0.5) / (labeled_first + labeled_second + 1),
        ]
        return np.stack(columns, axis=1, dtype=np.float32)

    def describe_state(self, rows: Floats) -> Floats:
        """Out-of-bag accuracy, how few features matter, depth, labels, and the mean spread of these rows."""
        return np.array([*self._summary, rows[:, 1].mean(dtype=np.float64)], np.float32)

    def _out_of_bag_accuracy(self, features: Matrix, labels: Indices) -> float:
        left_out = np.ones((len(labels), TREES), bool)
        for column, (_, drawn) in enumerate(self.trees):
            left_out[drawn, column] = False

        def hits(span: slice) -> Floats:
            tally = self._tally(self.votes(features[span]), left_out[span])
            # A tie among k classes is right one time in k, so that the order of the classes does not matter.
            leaders = tally == tally.max(axis=1, keepdims=True)
            return np.asarray(leaders[np.arange(len(tally)), labels[span]] / leaders.sum(axis=1))

        return float(map_rows(hits, len(labels), max(TREES, self._class_count), self._run).mean())

    def _tally(self, votes: Indices, weights: Matrix) -> Floats:
        cells = votes + self._class_count * np.arange(len(votes))[:, None]
        counts = np.bincount(
            cells.ravel(), np.broadcast_to(weights, votes.shape).ravel(), len(votes) * self._class_count
        )
        return np.asarray(counts.reshape(len(votes), -1), np.float64)


@dataclass(frozen=True)
class Regressor:
    """A regression forest as plain arrays, so that loading one runs no code.

    The nodes of all trees stand end to end. A leaf is its own child, so every walk can take equal steps.
    """

    roots: Indices
    columns: Indices
    thresholds: Floats
    children: Indices  # nodes x 2: at most the threshold, and above it
    values: Floats

    @classmethod
    def of(cls, forest: "RandomForestRegressor") -> "Regressor":
        trees = [estimator.tree_ for estimator in forest.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.concatenate([np.c_[tree.children_left, tree.children_right] for tree in trees])
        own = np.arange(len(children))[:, None]
        return cls(
            roots=roots,
            columns=np.concatenate([np.maximum(tree.feature, 0) for tree in trees]),
            thresholds=np.concatenate([tree.threshold for tree in trees]),
            children=np.where(children < 0, own, children + np.repeat(roots, sizes)[:, None]),
            values=np.concatenate([tree.value.ravel() for tree in trees]).astype(np.float32),
        )

    def predict(self, rows: Floats) -> Floats:
        nodes = np.tile(self.roots, (len(rows), 1))
        starts = rows.shape[1] * np.arange(len(rows))[:, None]
        while True:
            above = rows.take(starts + self.columns[nodes]) > self.thresholds[nodes]
            nodes, previous = self.children.take(2 * nodes + above), nodes
            if np.array_equal(nodes, previous):
                return np.asarray(self.values[nodes].mean(axis=1, dtype=np.float64))


@cache
def shipped() -> Regressor:
    with files(__package__).joinpath("lal.npz").open("rb") as file, np.load(file) as arrays:
        return Regressor(**arrays)
