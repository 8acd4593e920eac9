"""What QUIRE, BMDR and SPAL share: each is built on kernel least squares with labels of -1 and +1."""

from abc import abstractmethod
from copy import copy
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from querypick.common.choices import ClassifierName
from querypick.strategies.base import DefersOutliers, Selection
from querypick.strategies.models.kernel import KernelModel, refit
from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.numerics.measures import lead
from querypick.strategies.pool import Pool
from querypick.strategies.run import Run


class Certainty:
    """|f|, how far a row is from the boundary between its two likeliest classes; 1 is a sure label.

    From probabilities it is the margin, which for two classes is |2 p - 1|.
    """

    def __init__(self, pool: Pool, model: KernelModel | None) -> None:
        self._pool = pool
        self._model = model
        self._weights = np.empty(0) if model is None else model.fit()
        self.exact = model is None or model.exact
        self.can_refit = model is not None

    def __call__(self, rows: Indices) -> Floats:
        if self._model is None:
            return self._pool.margins[rows]
        values = self._model.values(self._pool.points[rows], self._weights)
        return np.abs(values[:, 0]) if values.shape[1] == 1 else lead(values) / 2

    def refitted(self, batch: Indices, row_weights: Floats) -> "Certainty":
        """The model once it also pays for each row of the batch, under that row's worse label."""
        other = copy(self)
        if (model := self._model) is not None:
            features = model.features(self._pool.points[batch])
            other._weights = refit(
                model.curvature, model.moment, features, self._pool.run, row_weights=row_weights
            )
        return other


class LeastSquaresStrategy(DefersOutliers):
    """Takes f from the caller's probabilities if they were sent, and otherwise from the paper's model."""

    model: Literal["probabilities", "kernel_least_squares"] | None = Field(
        None,
        description="Where uncertainty comes from; unset: the probabilities if sent, else the paper's model",
    )
    width: float = Field(1.0, ge=1e-2, le=1e2, description="RBF kernel width, as a multiple of the scale")
    ridge: float = Field(0.1, ge=1e-3, le=1e6, description="Penalty of the least-squares model")

    def fits(self, asked_for: ClassifierName, has_probabilities: bool) -> ClassifierName | None:
        return super().fits(asked_for, has_probabilities) if self.model == "probabilities" else None

    def select(self, pool: Pool, batch_size: int, run: Run) -> Selection:
        model = self.model or ("kernel_least_squares" if pool.given_outputs is None else "probabilities")
        warnings: tuple[str, ...] = ()
        if model == "probabilities":
            certainty = Certainty(pool, None)
        else:
            fitted = KernelModel(pool.labeled, pool.labels, "rbf", self.ridge, run, self.width)
            certainty = Certainty(pool, fitted)
            warnings = self.unused_probabilities(pool)
        selection = self.pick(pool, certainty, batch_size)
        return replace(
            selection,
            exact=selection.exact and certainty.exact,
            resolved={**selection.resolved, "model": model},
            warnings=warnings,
        )

    @abstractmethod
    def pick(self, pool: Pool, certainty: Certainty, count: int) -> Selection: ...
