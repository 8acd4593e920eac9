"""The learner that `querypick simulate` trains and tests."""

from dataclasses import dataclass

import numpy as np

from querypick.common.choices import ClassifierName
from querypick.simulation.replay import Model
from querypick.simulation.splits import Task
from querypick.strategies import Run
from querypick.strategies.models.ensemble import fit_classifier
from querypick.strategies.numerics.arrays import Floats, Matrix
from querypick.strategies.targets import target_for
from querypick.strategies.targets.base import Problem


@dataclass(frozen=True)
class ServerClassifier:
    """The model that the service fits when it gets no probabilities.

    Its penalty suits features in units of the data's scale, as `strategies.scaling.normalise` makes them.
    """

    name: ClassifierName = "auto"

    def __call__(self, labeled: Task, class_count: int, seed: int) -> Model:
        run = Run(seed, threads=1)
        if labeled.kind != "classification":
            return _predictor(labeled, class_count, run)
        model = fit_classifier(
            self.name, labeled.features, labeled.labels, class_count, run, unlabeled=labeled.pool
        )
        return model.probabilities


def _predictor(labeled: Task, class_count: int, run: Run) -> Model:
    """The values or tags that `predict` would give. A tag's cut is the model's own, so it comes as 0 or 1."""
    target, labels = target_for(labeled.kind), labeled.labels
    if not target.can_fit(labels):
        return lambda rows: np.repeat(labels[:1], rows.shape[0], axis=0).astype(float)
    pool = labeled.features if labeled.pool is None else labeled.pool
    problem = Problem(
        target=target,
        run=run,
        size=pool.shape[0],
        features=pool,
        labeled_features=labeled.features,
        labels=labels,
        class_count=class_count,
    )

    def predict(rows: Matrix) -> Floats:
        predictions = target.predict(target.outputs(problem.model, rows, None), None)
        assert predictions is not None
        return predictions.labels.astype(float)

    return predict
