"""The libraries' side of the comparison. Each runs in a fresh process, so that its memory is its own."""

import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from skactiveml import pool as strategies
from skactiveml.classifier import ParzenWindowClassifier
from sklearn.neighbors import NearestNeighbors

from benchmarks.peers import Fitted
from benchmarks.server_process import peak_bytes, reset_peak
from benchmarks.speed.measuring import Cost, median_seconds
from benchmarks.speed.workload import Workload

NEIGHBOUR_SEARCHES = "scikit-learn's two neighbour searches"


def peer(name: str, make_workload: Callable[[], Workload]) -> Cost:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_measure, name, make_workload).result()


def _measure(name: str, make_workload: Callable[[], Workload]) -> Cost:
    work = _prepare(name, make_workload())
    reset_peak(os.getpid())
    return Cost(median_seconds(work), peak_bytes(os.getpid()))


def _prepare(name: str, load: Workload) -> Callable[[], object]:
    rows = np.vstack([load.unlabeled, load.labeled])
    if name == NEIGHBOUR_SEARCHES:
        return lambda: (
            NearestNeighbors(n_neighbors=1, n_jobs=-1).fit(load.labeled).kneighbors(load.unlabeled),
            NearestNeighbors(n_neighbors=2, n_jobs=-1).fit(rows).kneighbors(load.unlabeled),
        )
    labels = np.concatenate([np.full(len(load.unlabeled), np.nan), load.labels])
    classes = np.unique(load.labels)
    kernel = {"gamma": 1 / float(rows.var(axis=0).sum())}
    given = {"clf": Fitted(load.probabilities), "fit_clf": False}
    settings, arguments = {
        "CoreSet": ({}, {}),
        "MaxHerding": ({}, {}),
        "Badge": ({}, given),
        "UncertaintySampling": ({"method": "margin_sampling"}, given),
        "Quire": ({"classes": classes, "metric_dict": kernel}, {}),
        # Its fastest set-up: a model whose refit is a look-up in a stored kernel matrix.
        "MonteCarloEER": ({}, {"clf": ParzenWindowClassifier(classes=classes, metric_dict=kernel)}),
    }[name]
    strategy = getattr(strategies, name)(random_state=0, **settings)
    return lambda: strategy.query(rows, labels, batch_size=load.batch_size, **arguments)
