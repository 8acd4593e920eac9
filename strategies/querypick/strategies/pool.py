"""One request's rows, and everything about them that strategies share."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np

from querypick.strategies.arrays import Floats, Hashes, Indices, Mask, Matrix
from querypick.strategies.classifiers import Classifier, ClassifierName
from querypick.strategies.extremes import FAR_ROW
from querypick.strategies.measures import lead
from querypick.strategies.numerics.blocks import Points, map_rows, row_width, squared_norms, stack
from querypick.strategies.numerics.copies import among, fingerprints, repeated
from querypick.strategies.numerics.neighbours import nearest
from querypick.strategies.run import Run

Value = TypeVar("Value")

# The distance to the nearest labeled row when there is none: beyond any real one, yet finite.
FAR = 1e6


class once(Generic[Value]):
    """`functools.cached_property` without the lock that, on Python 3.11, all instances share."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value


def _no_rows() -> Indices:
    return np.empty(0, np.intp)


@dataclass(frozen=True, kw_only=True, eq=False)
class Pool:
    """Read-only. Features are float32 in units of the data's scale; dense ones are centred."""

    run: Run
    size: int
    features: Matrix = None  # None if the caller sent probabilities alone
    labeled_features: Matrix = None  # has no rows if nothing is labeled
    labels: Indices = field(default_factory=_no_rows)
    class_count: int = 0
    scale: float = 1.0  # one unit of `features` in the caller's (scaled) units
    mean: Matrix = None  # of all rows, labeled ones and those of other partitions included
    given_probabilities: Floats | None = None
    given_labeled_probabilities: Floats | None = None
    member_probabilities: Floats | None = None  # as sent: checked, but too large to copy and rescale
    classifier_name: ClassifierName = "logistic"
    exclude: Indices = field(default_factory=_no_rows)
    pending: Indices = field(default_factory=_no_rows)
    score_all: bool = False
    allow_copies: bool = False
    row_numbers: Indices | None = None  # where these rows stand in a larger pool

    @once
    def points(self) -> Points:
        features = self.features
        norms = map_rows(lambda span: squared_norms(features[span]), self.size, row_width(features), self.run)
        return Points(features, norms)

    @once
    def far(self) -> Mask:
        """Rows so far from the centre that they would rule a linear model's sums over the pool."""
        return self.points.norms > FAR_ROW**2

    @once
    def labeled(self) -> Points:
        return Points.of(self.labeled_features)

    @once
    def covered(self) -> Points:
        """The labeled rows, followed by those out for labeling."""
        if not len(self.pending):
            return self.labeled
        return Points.of(stack(self.labeled_features, self.features[self.pending]))

    @once
    def distance_to_covered(self) -> Floats:
        """From every row to the nearest labeled or pending one."""
        return np.minimum(nearest(self.points, self.covered, self.run, stage="measuring distances"), FAR)

    def distance_to_labeled(self, rows: Indices) -> Floats:
        """From these rows alone, so that a strategy with a shortlist need not search for the whole pool."""
        if "distance_to_covered" in vars(self) and not len(self.pending):
            return self.distance_to_covered[rows]
        return np.minimum(nearest(self.points[rows], self.labeled, self.run), FAR)

    @once
    def labeled_classes(self) -> Indices:
        return np.unique(self.labels)

    @property
    def has_model(self) -> bool:
        return self.given_probabilities is not None or len(self.labeled_classes) >= 2

    @once
    def classifier(self) -> Classifier:
        return Classifier(
            self.classifier_name, self.labeled_features, self.labels, self.class_count, self.run
        )

    @property
    def fitted_classifier(self) -> bool:
        return "classifier" in vars(self)

    @once
    def probabilities(self) -> Floats:
        """The caller's, or else the classifier's. Needs `has_model`."""
        if self.given_probabilities is not None:
            return self.given_probabilities
        return self.classifier.probabilities(self.features)

    @once
    def labeled_probabilities(self) -> Floats | None:
        """From the same model as `probabilities`; None if that is the caller's and none were sent."""
        if self.given_probabilities is not None:
            return self.given_labeled_probabilities
        return self.classifier.probabilities(self.labeled_features)

    @once
    def margins(self) -> Floats:
        return self.measure(lead)

    def measure(self, measure: Callable[[Floats], Floats]) -> Floats:
        """Applies a function of probabilities to every row, a block at a time."""
        probabilities = self.probabilities
        return map_rows(lambda span: measure(probabilities[span]), self.size, self.class_count, self.run)

    @once
    def fingerprints(self) -> Hashes:
        return fingerprints(self.features, self.run)

    @once
    def has_copy(self) -> Mask:
        """Rows that stand more than once in the pool."""
        return repeated(self.fingerprints)

    @once
    def candidates(self) -> Indices:
        """The rows that may be picked, in order: one of each set of copies, and none of a covered row."""
        eligible = np.ones(self.size, bool)
        eligible[self.exclude] = eligible[self.pending] = False
        if self.features is None or self.allow_copies:
            return np.flatnonzero(eligible)
        eligible &= ~among(self.fingerprints, fingerprints(self.covered.values, self.run))
        return self.one_of_each(eligible)

    def one_of_each(self, among_rows: Mask) -> Indices:
        """These rows, with each set of copies cut down to its least certain, or else a seeded, member."""
        kept = among_rows & ~self.has_copy
        copies = np.flatnonzero(among_rows & self.has_copy)
        if len(copies):
            margins = np.zeros(len(copies)) if self.given_probabilities is None else self.margins[copies]
            copies = copies[np.lexsort((self.tickets(copies), margins))]
            kept[copies[np.unique(self.fingerprints[copies], return_index=True)[1]]] = True
        return np.flatnonzero(kept)

    def tickets(self, rows: Indices, purpose: str = "ties") -> Hashes:
        return self.run.lottery(rows if self.row_numbers is None else self.row_numbers[rows], purpose)

    def sample(self, rows: Indices, count: int, purpose: str) -> Indices:
        """A seeded sample of at most `count` of these rows, in their order."""
        if len(rows) <= count:
            return rows
        return rows[np.sort(np.argpartition(self.tickets(rows, purpose), count)[:count])]

    def leftover_copies(self, picked: Indices) -> "Pool":
        """The pool from which a batch is filled once the distinct rows have run out."""
        pool = replace(self, pending=np.union1d(self.pending, picked), allow_copies=True)
        unchanged = vars(self).keys() - {"covered", "distance_to_covered", "candidates"} - vars(pool).keys()
        vars(pool).update({name: vars(self)[name] for name in unchanged})
        return pool

    def with_any_row_eligible(self) -> "Pool":
        """The same pool with its first row as the one candidate, whatever bars it."""
        pool = replace(self)
        vars(pool).update(vars(self), candidates=np.zeros(1, np.intp))
        return pool
