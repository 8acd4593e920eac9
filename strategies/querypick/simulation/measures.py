"""How a model of each task is scored on the test set, and how that score is shown."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from querypick.simulation.statistics import Estimate
from querypick.strategies.numerics.arrays import Floats, Labels


class Measure(ABC):
    """By default a share, which is shown in percent and is better when higher."""

    name: str
    rival = "margin"
    """The usual strategy of uncertainty sampling."""
    unit, gain_unit = " in percent", "points"
    axis_unit, scale, sign = " (%)", 100, 1
    gain_meaning = "Area less random's on the same splits."

    @abstractmethod
    def __call__(self, outputs: NDArray[Any], truth: Labels) -> float:
        """The score of what a `Model` gives for the test set."""

    @property
    def column(self) -> str:
        return self.name.lower().replace(" ", "_")

    def gains(self, scores: Floats, baseline: Floats) -> Floats:
        """In hundredths of `gain_unit`, for arrays of seeds x points. Higher is better."""
        return scores - baseline

    def show(self, shown: Estimate) -> str:
        return f"{shown:.1f}"

    def show_score(self, score: float) -> str:
        return f"{score:.1%}"


class Accuracy(Measure):
    name = "accuracy"

    def __call__(self, outputs: NDArray[Any], truth: Labels) -> float:
        return float(np.mean(outputs.argmax(axis=1) == truth))


class MacroF1(Measure):
    """The mean F1 of the tags that the test set has."""

    name, rival = "macro F1", "entropy"

    def __call__(self, outputs: NDArray[Any], truth: Labels) -> float:
        present = truth.any(axis=0)
        given, true = outputs[:, present] >= 0.5, truth[:, present].astype(bool)
        scores = 2 * (given & true).sum(axis=0) / (given.sum(axis=0) + true.sum(axis=0))
        return float(scores.mean()) if present.any() else 0.0

    def show_score(self, score: float) -> str:
        return f"{self.name} of {score:.1%}"


class RootMeanSquaredError(Measure):
    name, rival = "RMSE", "least_confidence"
    unit, gain_unit = " in the label's unit", "percent"
    axis_unit, scale, sign = "", 1, -1
    gain_meaning = "How far the area lies below random's on the same splits, in percent of that."

    def __call__(self, outputs: NDArray[Any], truth: Labels) -> float:
        return float(np.sqrt(np.mean((outputs - truth) ** 2)))

    def gains(self, scores: Floats, baseline: Floats) -> Floats:
        return np.asarray((baseline - scores) / (baseline.mean() or 1))

    def show(self, shown: Estimate) -> str:
        return f"{shown:.{_decimals(shown.mean)}f}"

    def show_score(self, score: float) -> str:
        return f"{self.name} of {score:.{_decimals(score)}f}"


def _decimals(value: float) -> int:
    """For three significant digits."""
    return max(0, 2 - int(np.floor(np.log10(value or 1))))


MEASURES: Mapping[str, Measure] = {
    "classification": Accuracy(),
    "regression": RootMeanSquaredError(),
    "multilabel": MacroF1(),
}
