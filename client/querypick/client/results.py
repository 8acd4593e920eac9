"""What the SDK returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from querypick.common.labels import Label
from querypick.common.results import Accuracy, BasePicks, Column, Masses, Milestone, Signals


@dataclass(frozen=True, kw_only=True)
class GoalStatus:
    """Where a job stands."""

    stage: str
    """One of "teaching", "auditing" and "done"."""
    labels_remaining: int | None
    """A rough estimate, this batch included. None until there is a model."""
    error_bound: float | None
    """For `Complete`: at most this share of all rows has a wrong label. None without evidence."""
    recall_bound: float | None
    """For `Find`: at least this share of the wanted rows is labeled. None without evidence."""
    found: int | None
    """For `Find`: the wanted rows that are labeled."""
    audit_labels: int
    """The running audit's random draws that have a label."""
    unanswered: int
    """The picks that it counts as errors for want of a label."""
    ignored_receipts: int
    """Those that are damaged, repeated, from another job or beside the wrong row."""
    restarted: bool
    """Whether the evidence started again with this reply. A warning says why."""
    history: tuple[Milestone, ...]
    """One for each round of the running audit that has an answer, oldest first."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Picks(BasePicks):
    """What `select` returns."""

    task: str
    cost: float | None
    """What the batch costs. None without `costs` or a `budget`."""
    receipts: list[str]
    """One for each pick. Keep it, and send it back with the row's label."""
    audit: NDArray[np.bool_]
    """Which picks were drawn at random, as evidence. Do not show this to the people who label."""
    done: bool
    """Whether the goal is met. There are then no picks."""
    goal: GoalStatus | None
    """Where the job stands. If the goal made the picks itself, `strategy` is "complete" or "find"."""
    pool_scores: NDArray[np.float64] | None
    """With `score_pool`: each unlabeled row's score, before any pick."""
    pool_masses: Masses | None
    pool_outliers: NDArray[np.bool_] | None
    signals: Signals | None
    predictions: NDArray[Any] | None
    """Each unlabeled row's predicted label: with `signals` or `Complete`, and always when done."""
    intervals: NDArray[np.float64] | None
    """For regression: a 90% prediction interval for each of `predictions`, rows x 2."""
    confidence: NDArray[np.float64] | None
    """With a goal: the model's confidence in each prediction."""
    accuracy: Accuracy | None
    """Of `predictions`. None until an audit has evidence."""
    columns: list[Column]
    """For a table: how each column was read."""
    encoder: str | None
    """What read the texts, such as "all-MiniLM-L6-v2+tfidf" or "tfidf". None if there were none."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictions:
    """A model's label for every unlabeled row."""

    task: str
    labels: NDArray[Any]
    """For each row a class, a value, or a list of tags."""
    intervals: NDArray[np.float64] | None
    """For regression: a 90% prediction interval for each value, rows x 2."""
    confidence: NDArray[np.float64] | None
    """The model's own chance that a label is right. None for regression without a job's tolerance."""
    accuracy: Accuracy | None
    """None unless the receipts hold an audit of these very labels."""
    error_bound: float | None
    """On the same terms: at most this share of all rows has a wrong label, at the job's confidence."""
    done: bool
    """Whether that meets the job's goal."""
    classes: list[Label]
    classifier: str | None
    """The model that the server fitted, if any."""
    encoder: str | None
    columns: list[Column]
    warnings: list[str]

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, eq=False, kw_only=True)
class Suspects:
    """The labeled rows whose labels are likeliest to be wrong, worst first."""

    task: str
    indices: NDArray[np.int64]
    """Positions among the labeled rows."""
    suggested: NDArray[Any]
    """A better label for each."""
    scores: NDArray[np.float64]
    """Higher is more suspect."""
    consensus: NDArray[Any] | None
    """With `votes`: a label for each labeled row."""
    needs_vote: NDArray[np.bool_] | None
    """With `votes`: which labeled rows deserve another one."""
    classes: list[Label]
    classifier: str | None
    encoder: str | None
    columns: list[Column]
    warnings: list[str]

    def __len__(self) -> int:
        return len(self.indices)


@dataclass(frozen=True)
class ParameterInfo:
    """One parameter of a strategy."""

    name: str
    type: str
    """One of "number", "integer", "boolean" and "choice"."""
    description: str
    default: str | None
    """As text. None if it follows the data."""
    bounds: str
    choices: tuple[str, ...]


@dataclass(frozen=True)
class StrategyInfo:
    """What one strategy does and takes."""

    name: str
    summary: str
    needs_features: bool
    needs_model: bool
    parameters: tuple[ParameterInfo, ...]
    tasks: tuple[str, ...]
    """What it serves, of "classification", "regression", "multilabel" and "items"."""
