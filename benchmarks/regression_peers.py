"""The peers of `benchmarks.regression`. Each gets standardised rows, values or NaN, a count and a seed."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from skactiveml import pool
from skactiveml.regressor import NICKernelRegressor, SklearnRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

Peer = Callable[[np.ndarray, np.ndarray, int, int], np.ndarray]
TREES = 20
CANDIDATES, REFERENCES = 100, 200  # for the strategies that refit their model for each candidate


def lcmd(rows: np.ndarray, values: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Largest cluster, maximum distance (Holzmüller et al. 2023), with the labeled rows among the centres."""
    squares = cdist(rows, rows[~np.isnan(values)], "sqeuclidean")
    centres, nearest, picks = squares.argmin(axis=1), squares.min(axis=1), []
    for centre in squares.shape[1] + np.arange(count):
        largest = np.bincount(centres, nearest).argmax()
        picks.append(np.where(centres == largest, nearest, -1).argmax())
        to_pick = np.square(rows - rows[picks[-1]]).sum(axis=1)
        centres, nearest = np.where(to_pick < nearest, centre, centres), np.minimum(to_pick, nearest)
    return np.array(picks)


def _query(strategy, model, rows, values, count, seed, **settings) -> np.ndarray:
    models = () if model is None else (model(seed),)
    return np.ravel(strategy(random_state=seed, **settings).query(rows, values, *models, batch_size=count))


def _forest(seed: int) -> SklearnRegressor:
    return SklearnRegressor(ExtraTreesRegressor(TREES, random_state=seed))


def _linear(seed: int) -> SklearnRegressor:
    return SklearnRegressor(Ridge())


def _tree(seed: int) -> SklearnRegressor:
    return SklearnRegressor(DecisionTreeRegressor(min_samples_leaf=5, random_state=seed))


def _look_ahead(strategy, rows, values, count, seed) -> np.ndarray:
    """With the kernel regressor of scikit-activeml's examples, on a sample of the pool."""
    unlabeled = np.random.default_rng(seed).permutation(np.flatnonzero(np.isnan(values)))
    kept = np.r_[unlabeled[:REFERENCES], np.flatnonzero(~np.isnan(values))]
    values = (values[kept] - np.nanmean(values)) / (np.nanstd(values) or 1)
    model = NICKernelRegressor(metric_dict={"gamma": 2 / rows.shape[1]})
    asked = strategy(random_state=seed)
    return kept[asked.query(rows[kept], values, model, candidates=np.arange(CANDIDATES), batch_size=count)]


PEERS: dict[str, Peer] = {
    "LCMD": lcmd,
    "GreedySamplingX": partial(_query, pool.GreedySamplingX, None),
    "GreedySamplingTarget, GSi": partial(_query, pool.GreedySamplingTarget, _forest, method="GSi"),
    "GreedySamplingTarget, GSy": partial(_query, pool.GreedySamplingTarget, _forest, method="GSy"),
    "QueryByCommittee": partial(_query, pool.QueryByCommittee, _forest),
    "ExpectedModelChangeMaximization": partial(_query, pool.ExpectedModelChangeMaximization, _linear),
    **{
        f"RegressionTreeBasedAL, {method}": partial(_query, pool.RegressionTreeBasedAL, _tree, method=method)
        for method in ("random", "diversity", "representativity")
    },
}
SLOW_PEERS: dict[str, Peer] = {
    name: partial(_look_ahead, getattr(pool, name))
    for name in ("ExpectedModelOutputChange", "ExpectedModelVarianceReduction", "KLDivergenceMaximization")
}
