"""Small seeded problems, and a short way to ask the engine."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from querypick.strategies import Query, Run, make_strategy, select


def pick(strategy, unlabeled, *, params=None, seed=0, threads=None, **fields):
    for name in ("labeled", "probabilities", "labeled_probabilities"):
        if isinstance(fields.get(name), list):
            fields[name] = np.array(fields[name], float)
    if isinstance(unlabeled, list):
        unlabeled = np.array(unlabeled, float)
    query = Query(strategy=make_strategy(strategy, params), unlabeled=unlabeled, **fields)
    return select(query, Run(seed, threads=threads))


def problem(rows=60, labeled=12, columns=4, classes=3, seed=0):
    """Gaussian classes that overlap, with the probabilities of a plausible model."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(classes, columns)) * 1.2
    labels = np.arange(rows + labeled) % classes
    features = centres[labels] + rng.normal(size=(rows + labeled, columns))
    probabilities = softmax(-cdist(features, centres, "sqeuclidean") / 4, axis=1)
    return {
        "unlabeled": features[labeled:],
        "labeled": features[:labeled],
        "labels": labels[:labeled],
        "probabilities": probabilities[labeled:],
    }


def scale_of(*matrices):
    rows = np.vstack(matrices)
    return np.sqrt(rows.var(axis=0).sum())
