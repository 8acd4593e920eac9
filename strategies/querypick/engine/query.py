"""The engine's input and output."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from querypick.common.choices import DEFAULT_BATCH_SIZE, ClassifierName, Scaling
from querypick.common.results import Masses, Signals
from querypick.engine.goals.base import Goal
from querypick.engine.goals.status import Status
from querypick.strategies.base import Strategy
from querypick.strategies.numerics.arrays import Floats, Indices, Labels, Mask, Matrix
from querypick.strategies.run import Run
from querypick.strategies.targets.inputs import Sent

if TYPE_CHECKING:
    from querypick.features import Featurized


def is_table(rows: Matrix) -> bool:
    """Whether a query's rows are still a data frame, which has yet to be turned into features."""
    return hasattr(rows, "columns")


@dataclass(frozen=True, kw_only=True)
class Query(Sent):
    strategy: Strategy
    unlabeled: Matrix | None = None
    goal: Goal | None = None
    receipts: Sequence[str] = ()
    pending_receipts: Sequence[str] = ()
    batch_size: int | None = None  # None: `DEFAULT_BATCH_SIZE`, or with a budget as many rows as it buys
    costs: Floats | None = None  # for each unlabeled row
    budget: float | None = None
    exclude: Sequence[int] | Indices = ()
    pending: Sequence[int] | Indices = ()
    classifier: ClassifierName = "auto"
    column_groups: Indices | None = None  # for each dense column, which of a table's columns it came from
    class_similarity: Floats | None = None  # of the unlabeled and then the labeled rows to each class's name
    words: Callable[[Run], Matrix] | None = None  # makes sparse word features of those rows
    scaling: Scaling = "auto"
    score_pool: bool = False
    omit_pool_masses: bool = False
    signals: bool = False
    overwrite_features: bool = False  # `unlabeled` may be rescaled in place, which saves a copy
    is_all_labeled: bool = False  # the pool was sent, and has no rows

    def most_picks(self, row_count: int) -> int:
        """The bound on the size of a batch from a pool of so many rows."""
        if self.batch_size is not None:
            return self.batch_size
        return DEFAULT_BATCH_SIZE if self.budget is None else row_count

    def with_features(self, read: "Featurized") -> Self:
        """With the features of its tables in their place."""
        return replace(
            self,
            unlabeled=read.unlabeled,
            labeled=read.labeled,
            scaling="none",
            column_groups=read.column_groups,
            class_similarity=read.class_similarity,
            words=read.words if self.goal else None,
            overwrite_features=True,
        )

    def without_predictions(self) -> Self:
        """Without the caller's model, and without all else that refers to the pool's rows by position."""
        return replace(
            self,
            probabilities=None,
            labeled_probabilities=None,
            member_probabilities=None,
            previous_predictions=None,
            model_labels=None,
            model_confidence=None,
            labeled_model_labels=None,
            labeled_model_confidence=None,
            model_values=None,
            model_spread=None,
            labeled_model_values=None,
            labeled_model_spread=None,
            member_values=None,
            item_probabilities=None,
            item_counts=None,
            costs=None,
            class_similarity=None,
            exclude=(),
            pending=(),
        )


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What any call returns."""

    indices: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    scores: Floats = field(default_factory=lambda: np.empty(0))
    masses: Masses | None = None
    receipts: Sequence[str] = ()
    audit: Mask | None = None
    suggested: Labels | None = None  # from `review`: a label for each of `indices`
    pool_scores: Floats | None = None
    pool_masses: Masses | None = None
    pool_outliers: Mask | None = None
    strategy: Strategy | None = None  # the one that ran, if any, with every parameter filled in
    fell_back: bool = False
    scaling: Scaling = "none"
    scale: float = 1.0
    classifier: ClassifierName | None = None  # None if none was fitted
    exact: bool = True
    warnings: list[str] = field(default_factory=list)
    distance_before: float | None = None
    distance_after: float | None = None
    signals: Signals | None = None
    status: Status | None = None
    confidence: Floats | None = None
    needs_vote: Mask | None = None  # from `review`, for each labeled row, as `predictions` then is
    predictions: Labels | None = None
    intervals: Floats | None = None  # rows x 2: a 90% prediction interval for each value
    cost: float | None = None  # of the batch, if the query has costs or a budget


@dataclass(frozen=True, kw_only=True)
class Result(Answer):
    """The answer of a strategy."""

    strategy: Strategy
