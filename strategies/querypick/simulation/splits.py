"""Seeded division of a labeled data set into a pool, a test set and the first labels."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from querypick.common import choices
from querypick.strategies.numerics.arrays import Floats, Indices, Labels, Matrix


@dataclass(frozen=True)
class Task:
    """A fully labeled data set. Labels are class positions from 0, values, or booleans, rows x tags."""

    features: Matrix
    labels: Labels
    pool: Matrix | None = None
    """Given to a learner: every row that may be picked, for one that learns from unlabeled rows."""
    _: KW_ONLY
    kind: choices.Task = "classification"
    costs: Floats | None = None
    """Of labeling each row. They count under a plan's `budget`."""

    @property
    def class_count(self) -> int:
        """Or the number of tags. Values have none."""
        if self.kind == "classification":
            return int(self.labels.max()) + 1
        return sum(self.labels.shape[1:])


@dataclass(frozen=True, kw_only=True)
class Plan:
    """How the rows are divided, and how many labels are bought."""

    batch_size: int
    rounds: int
    pool_limit: int = 3_000
    test_limit: int = 2_000
    pool_share: float = 0.6
    start: Literal["random_batch", "one_per_class"] = "random_batch"
    budget: float | None = None
    """What the start and each round may cost, in place of `batch_size`. What is left over is kept."""

    @property
    def start_size(self) -> int:
        """The labels of a random start."""
        return max(self.batch_size, 2)

    def pool_size(self, rows: int) -> int:
        return min(int(rows * self.pool_share), self.pool_limit)


@dataclass(frozen=True)
class Split:
    pool: Indices
    test: Indices
    start: Indices
    """Positions in `pool` that are labeled before the first round."""


def make_split(labels: Labels, plan: Plan, seed: int, costs: Floats | None = None) -> Split:
    """Depends on the data, plan and seed alone, so that strategies can be compared in pairs."""
    order = np.random.default_rng(seed).permutation(len(labels))
    size = plan.pool_size(len(labels))
    _bring_second_class(order, labels, within=plan.start_size if plan.budget is None else 2)
    pool, test = order[:size], order[size : size + plan.test_limit]
    if plan.start == "one_per_class":
        return Split(pool, test, np.unique(labels[pool], return_index=True)[1])
    if plan.budget is not None and costs is not None:
        return Split(pool, test, np.arange(max(affordable(costs[pool], plan.budget), 2)))
    return Split(pool, test, np.arange(plan.start_size))


def affordable(costs: Floats, budget: float) -> int:
    """How many of these rows are bought, in their order, before one does not fit."""
    return int(np.searchsorted(costs.cumsum(), budget, "right"))


def _bring_second_class(order: Indices, labels: Labels, within: int) -> None:
    """Swap one row forward if the first `within` rows hold a single class, as no learner fits that."""
    first_other = int(np.argmax((labels[order] != labels[order[0]]).reshape(len(order), -1).any(axis=1)))
    if first_other >= within:
        order[[within - 1, first_other]] = order[[first_other, within - 1]]
