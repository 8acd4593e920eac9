"""Two-class linear learners, fitted by Newton's method.

They find scikit-learn's optimum at a tenth of the cost on the benchmarks' tiny labeled sets, where
scikit-learn spends its time outside the mathematics. The benchmarks make several hundred thousand fits.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from querypick.simulation import Model, Task

Loss = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]
"""Decision values to the summed loss, and its first and second derivative in each."""


def minimise(design: np.ndarray, loss: Loss, penalty: np.ndarray) -> np.ndarray:
    """The w that minimises loss(design @ w) plus half of sum(penalty * w**2)."""

    def objective(weights):
        value, slopes, curvatures = loss(design @ weights)
        return value + penalty @ weights**2 / 2, slopes, curvatures

    weights = np.zeros(design.shape[1])
    value, slopes, curvatures = objective(weights)
    for _ in range(500):
        gradient = design.T @ slopes + penalty * weights
        step = np.linalg.solve((design.T * curvatures) @ design + np.diag(penalty + 1e-10), gradient)
        if gradient @ step < 1e-9:
            return weights
        while (trial := objective(weights - step))[0] > value:
            step /= 2
        weights, (value, slopes, curvatures) = weights - step, trial
    raise RuntimeError("Newton's method did not converge")


def log_loss(targets: np.ndarray) -> Loss:
    def loss(values):
        p = expit(values)
        return np.logaddexp(0, values).sum() - targets @ values, p - targets, p * (1 - p)

    return loss


def squared_hinge(signs: np.ndarray) -> Loss:
    def loss(values):
        shortfall = np.maximum(1 - signs * values, 0)
        return shortfall @ shortfall, -2 * signs * shortfall, 2.0 * (shortfall > 0)

    return loss


def fit_linear(features: np.ndarray, loss: Loss, c: float, penalise_intercept: bool = False) -> Callable:
    """Minimise c times the loss plus half the squared weights, and return the decision function."""
    design = np.column_stack([features, np.ones(len(features))])
    penalty = np.full(design.shape[1], 1 / c)
    penalty[-1] *= penalise_intercept
    weights = minimise(design, loss, penalty)
    return lambda rows: rows @ weights[:-1] + weights[-1]


def two_columns(positive: np.ndarray) -> np.ndarray:
    return np.column_stack([1 - positive, positive])


@dataclass(frozen=True)
class BinaryLogistic:
    c: float = 1.0
    penalise_intercept: bool = False
    """True gives liblinear's objective."""

    def __call__(self, labeled: Task, class_count: int, seed: int) -> Model:
        decide = fit_linear(labeled.features, log_loss(labeled.labels), self.c, self.penalise_intercept)
        return lambda rows: two_columns(expit(decide(rows)))


@dataclass(frozen=True)
class BinarySvm:
    """A linear SVM with the squared hinge loss, and Platt's sigmoid fitted to the labeled rows."""

    c: float = 1.0

    def __call__(self, labeled: Task, class_count: int, seed: int) -> Model:
        decide = fit_linear(labeled.features, squared_hinge(2 * labeled.labels - 1), self.c)
        negatives, positives = np.bincount(labeled.labels)
        softened = np.where(labeled.labels, (positives + 1) / (positives + 2), 1 / (negatives + 2))
        calibrate = fit_linear(decide(labeled.features)[:, None], log_loss(softened), np.inf)
        return lambda rows: two_columns(expit(calibrate(decide(rows)[:, None])))


@dataclass(frozen=True)
class BinaryLeastSquares:
    """Ridge regression on labels of -1 and +1. Its value f, clipped to that range, gives p = (1 + f) / 2."""

    ridge: float = 1.0

    def __call__(self, labeled: Task, class_count: int, seed: int) -> Model:
        def loss(values):
            errors = values - (2 * labeled.labels - 1)
            return errors @ errors / 2, errors, np.ones(len(errors))

        decide = fit_linear(labeled.features, loss, 1 / self.ridge)
        return lambda rows: two_columns((1 + decide(rows).clip(-1, 1)) / 2)
