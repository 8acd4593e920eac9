"""Strategies that score each row by itself, and so need no features."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from querypick.strategies.base import Selection, Strategy
from querypick.strategies.numerics.arrays import Floats
from querypick.strategies.pool import Pool
from querypick.strategies.run import Run
from querypick.strategies.targets.base import Measure


class PerRow(Strategy):
    """Takes the highest scores. A row's score does not depend on the other picks."""

    needs_features: ClassVar[bool] = False

    @abstractmethod
    def score(self, pool: Pool) -> Floats:
        """One score for each row of the pool."""

    def is_per_row(self, pool: Pool) -> bool:
        return True

    def select(self, pool: Pool, batch_size: int, run: Run) -> Selection:
        scores = self.score(pool)
        return Selection(*pool.top(scores, batch_size), pool_scores=scores)


class Random(PerRow):
    """The score is a seeded uniform draw from [0, 1)."""

    name = "random"
    summary = "A seeded random sample: the baseline"
    needs_model = False

    def score(self, pool: Pool) -> Floats:
        return (pool.tickets(np.arange(pool.size), "random") >> np.uint64(11)) / 2.0**53


class Uncertainty(PerRow):
    """The kind of label defines the measure. The formulas below are those for classes."""

    measure: ClassVar[Measure]

    @property
    def needs(self) -> Measure:
        return self.measure

    def score(self, pool: Pool) -> Floats:
        return pool.target.uncertainty(pool, self.measure)


class LeastConfidence(Uncertainty):
    """The score is 1 - max p. The USBF paper's eq. 1 prints argmin; its text asks for the largest."""

    name = measure = "least_confidence"
    summary = "Rows whose most likely class is least likely"


class Margin(Uncertainty):
    """The score is 1 less the lead of the most likely class over the second."""

    name = measure = "margin"
    summary = "Rows whose two most likely classes are closest"


class Entropy(Uncertainty):
    """The score is -sum p ln p, in nats."""

    name = measure = "entropy"
    summary = "Rows whose class probabilities have the highest entropy"
