"""Extremely randomised trees (Geurts et al. 2006), with out-of-fold votes or values."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from querypick.strategies.models.linear import narrowing
from querypick.strategies.models.member import Member, cross_fitted
from querypick.strategies.numerics.arrays import Floats, Indices, Labels, Mask, Matrix
from querypick.strategies.run import Run

FOLDS, TREES_PER_FOLD = 5, 8
TREES = FOLDS * TREES_PER_FOLD
# Every node holds a share for each class, so both of these bound a tree's memory.
MAX_ROWS = 16_384
MAX_CELLS = 1 << 18
TREES_PER_FOLD_OF_VALUES = 12  # their variance is wanted too, which takes more trees than a mean
MAX_ROWS_OF_VALUES = 4096
TRIED_COLUMNS = 32  # at each split of values, or the root of the columns if that is more


def tree_rows(labeled_rows: int, classes: int) -> int:
    return min(labeled_rows, MAX_ROWS, MAX_CELLS // max(classes, 1))


def extra_trees(labeled: Matrix, codes: Indices, run: Run) -> Member:
    from sklearn.tree import ExtraTreeClassifier  # slow to import

    # A first round has about one label a class, which every tree would report as a likely regression target.
    warnings.filterwarnings("ignore", "The number of unique classes is greater", module="sklearn.tree")
    classes, narrow = int(codes.max()) + 1, narrowing(labeled)
    grow = _grower(ExtraTreeClassifier, narrow(labeled), codes, tree_rows(len(codes), classes), run)

    def fit(taught: Mask) -> Member:
        trees = grow(taught, TREES_PER_FOLD)

        def votes(rows: Matrix) -> Floats:
            rows, total = narrow(rows), np.zeros((rows.shape[0], classes))
            for tree in trees:
                total[:, tree.classes_ if tree.n_classes_ < classes else slice(None)] += tree.tree_.predict(
                    rows
                )
            return np.asarray(total / TREES_PER_FOLD, np.float32)

        return Member(votes, lambda rows: votes(labeled[rows]))

    return cross_fitted(fit, codes, FOLDS)


def regression_trees(labeled: Matrix, values: Floats, run: Run) -> tuple[Member, Floats]:
    """For rows x k `values`, the trees' k means and then their k mean squares.

    Beside them, how much of the values' variance the splits on each dense column explain.
    """
    from sklearn.tree import ExtraTreeRegressor

    narrow = narrowing(labeled)
    features = narrow(labeled)
    columns = features.shape[1]
    tried = min(columns, max(TRIED_COLUMNS, int(columns**0.5)))
    grow = _grower(ExtraTreeRegressor, features, values, MAX_ROWS_OF_VALUES, run, max_features=tried)
    importances = np.zeros(columns)

    def fit(taught: Mask) -> Member:
        trees = [tree.tree_ for tree in grow(taught, TREES_PER_FOLD_OF_VALUES)]
        importances[:] += sum(tree.compute_feature_importances(normalize=False) for tree in trees)
        tables = [np.hstack([tree.value, tree.value**2])[:, :, 0].astype(np.float32) for tree in trees]

        def moments(rows: Matrix) -> Floats:
            rows = narrow(rows)
            leaves = (table.take(tree.apply(rows), axis=0) for tree, table in zip(trees, tables, strict=True))
            return np.asarray(sum(leaves) / np.float32(len(trees)))

        return Member(moments, lambda rows: moments(labeled[rows]))

    return cross_fitted(fit, np.hstack([values, values**2]), FOLDS), np.maximum(importances, 0)


def tag_trees(labeled: Matrix, targets: Floats, run: Run) -> Member:
    """Each tree fits all columns of rows x tags `targets`. For 0 and 1, the variance is the Gini impurity."""
    from sklearn.tree import ExtraTreeRegressor

    narrow = narrowing(labeled)
    grow = _grower(
        ExtraTreeRegressor, narrow(labeled), targets, tree_rows(*targets.shape), run, max_features="sqrt"
    )

    def fit(taught: Mask) -> Member:
        trees = [tree.tree_ for tree in grow(taught, TREES_PER_FOLD)]

        def votes(rows: Matrix) -> Floats:
            rows = narrow(rows)
            total: Any = sum(tree.value[tree.apply(rows), :, 0] for tree in trees)
            return np.asarray(total / len(trees), np.float32)

        return Member(votes, lambda rows: votes(labeled[rows]))

    return cross_fitted(fit, targets, FOLDS)


def _grower(
    kind: type, features: Matrix, labels: Labels, limit: int, run: Run, **settings: int | str
) -> Callable[[Mask, int], list[Any]]:
    """Grows so many trees, each on at most `limit` of the rows that are taught."""
    from sklearn import config_context

    state = np.random.RandomState(run.rng("trees").bit_generator)

    def tree(rows: Indices) -> Any:
        run.check()
        if len(rows) > limit:
            rows = state.choice(rows, limit, replace=False)
        values = features[rows].tocsc() if sparse.issparse(features) else features[rows]
        return kind(random_state=state, **settings).fit(values, labels[rows], check_input=False)

    def grow(taught: Mask, count: int) -> list[Any]:
        with config_context(assume_finite=True, skip_parameter_validation=True):
            return [tree(np.flatnonzero(taught)) for _ in range(count)]

    return grow
