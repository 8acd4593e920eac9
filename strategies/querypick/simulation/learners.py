"""The models whose test accuracy a simulation measures."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from querypick.simulation.replay import Model
from querypick.simulation.splits import Floats, Matrix, Task


@dataclass(frozen=True)
class Logistic:
    """scikit-learn's logistic regression with a fixed inverse regularisation strength."""

    c: float = 1.0

    def __call__(self, labeled: Task, class_count: int, seed: int) -> Model:
        estimator = LogisticRegression(C=self.c, max_iter=300)
        return fit_estimator(estimator, labeled, class_count)


def fit_estimator(estimator: Any, labeled: Task, class_count: int) -> Model:
    """Fit a scikit-learn classifier. Classes that have no label yet get probability 0."""
    with warnings.catch_warnings():
        # Early rounds have nearly as many classes as rows, which scikit-learn takes for a mistake.
        warnings.filterwarnings("ignore", message="The number of unique classes")
        estimator.fit(labeled.features, labeled.labels)

    def predict(rows: Matrix) -> Floats:
        probabilities = np.zeros((rows.shape[0], class_count))
        probabilities[:, estimator.classes_] = estimator.predict_proba(rows)
        return probabilities

    return predict
