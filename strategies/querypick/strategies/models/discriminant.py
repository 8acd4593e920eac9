"""Regularised discriminant analysis (Friedman 1989) with Student's t classes, for weighted labels.

It judges a row by each class's whole shape, so a few wrong labels nearby cannot vouch for it.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.special import softmax

from querypick.strategies.numerics.arrays import Floats, Indices, Matrix
from querypick.strategies.run import Run

MAX_COLUMNS = 64  # wider rows are described by so many principal components
FOLDS = 10
DEGREES_OF_FREEDOM = 8.0
POOLING = 0.5  # rows' worth of the pooled covariance that each class gets, for each column
RIDGE = 0.003


def held_out_discriminant(features: Matrix, codes: Indices, trust: Floats, run: Run) -> Floats:
    """Rows x classes of probabilities, each from the other folds. A label counts as much as its `trust`."""
    rows, classes = _standardised(features), int(codes.max()) + 1
    folds = np.empty(len(codes), np.intp)
    folds[np.argsort(codes, kind="stable")] = np.arange(len(codes)) % FOLDS
    probabilities = np.empty((len(codes), classes), np.float32)
    for fold in range(min(FOLDS, len(codes))):
        held = folds == fold
        logits = log_densities(rows, codes, np.where(held, 0, trust), rows[held], run)
        probabilities[held] = softmax(logits, axis=1)
    return probabilities


def log_densities(rows: Floats, codes: Indices, weights: Floats, targets: Floats, run: Run) -> Floats:
    """Targets x classes: the log of each class's size times its density, up to a constant."""
    columns, sizes = rows.shape[1], np.bincount(codes, weights) + 1e-9
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    means = np.array([weights[own] @ rows[own] for own in members]) / sizes[:, None]

    def scatter(code: int) -> Floats:
        offsets = rows[members[code]] - means[code]
        return np.asarray((offsets.T * weights[members[code]]) @ offsets)

    pooled, strength = sum(map(scatter, range(len(sizes)))) / sizes.sum(), POOLING * columns

    def log_density(code: int) -> Floats:
        covariance = (scatter(code) + strength * pooled) / (sizes[code] + strength) + RIDGE * np.eye(columns)
        root = np.linalg.cholesky(covariance)
        distances = np.square(linalg.solve_triangular(root, (targets - means[code]).T, lower=True)).sum(
            axis=0
        )
        tails = (DEGREES_OF_FREEDOM + columns) / 2 * np.log1p(distances / DEGREES_OF_FREEDOM)
        return np.asarray(np.log(sizes[code]) - np.log(root.diagonal()).sum() - tails)

    return np.column_stack(run.map(log_density, range(len(sizes))))


def _standardised(features: Matrix) -> Floats:
    if features.shape[1] > MAX_COLUMNS:
        from sklearn.utils.extmath import randomized_svd  # slow to import

        rows = randomized_svd(features, min(MAX_COLUMNS, features.shape[0]), n_iter=2, random_state=0)[0]
    else:
        rows = features.toarray() if sparse.issparse(features) else features
    rows = rows - rows.mean(axis=0, dtype=np.float64)
    return np.asarray(rows / np.maximum(rows.std(axis=0), 1e-9))
