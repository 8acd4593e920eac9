"""What a kind of label must say for itself, and the learning problem that it says it about."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self, TypeAlias, TypeVar, cast

import numpy as np

from querypick.common.choices import ClassifierName
from querypick.strategies.models.prior import Prior
from querypick.strategies.numerics.arrays import Floats, Hashes, Indices, Labels, Mask, Matrix
from querypick.strategies.numerics.blocks import (
    Embedding,
    Points,
    identity,
    map_rows,
    row_width,
    squared_norms,
)
from querypick.strategies.numerics.greedy import Gains
from querypick.strategies.numerics.measures import lead
from querypick.strategies.numerics.once import is_computed, once
from querypick.strategies.run import Run
from querypick.strategies.space.order import labeled_order
from querypick.strategies.targets.inputs import Given, Sent, Work

Value = TypeVar("Value")
# The last two measure how much the members of an ensemble disagree.
Measure: TypeAlias = Literal["least_confidence", "margin", "entropy", "vote_entropy", "information"]
# What a strategy or a call may need of a target. `has_class` is whether a row is of a class, or has a tag.
Offer: TypeAlias = Measure | Literal["class_probabilities", "predictions", "has_class"]

LEAST_UNCERTAINTY = 0.02  # no model is taken at its word that a row is certain


def shared(compute: Callable[[Any], Value]) -> once[Value]:
    """As `once`, for what does not depend on which rows may be picked, and so holds for derived pools too."""

    @wraps(compute)
    def get(problem: "Problem") -> Value:
        origin = problem.origin
        return compute(problem) if origin is None else cast(Value, getattr(origin, compute.__name__))

    return once(get)


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """A request's rows, labels and model. Read-only.

    Features are float32 in units of the data's scale; dense ones are centred. The labeled rows are sorted by
    content. A model's *outputs* are a row of numbers for each row, whose columns the target defines.
    """

    target: "Target"
    run: Run
    size: int
    features: Matrix = None  # None if the caller sent a model's outputs alone
    labeled_features: Matrix = None  # has no rows if nothing is labeled
    labels: Labels = field(default_factory=lambda: np.empty(0, np.intp))
    class_count: int = 0
    varying: Mask | None = None  # the columns that are not constant over all rows
    given_outputs: Floats | None = None
    given_labeled_outputs: Floats | None = None
    members: Floats | None = None  # as sent: checked, but too large to copy and rescale
    item_probabilities: Floats | None = None  # likewise
    item_counts: Indices | None = None
    costs: Floats | None = None  # of labeling each row
    pending: Indices = field(default_factory=lambda: np.empty(0, np.intp))  # rows out for labeling
    classifier_name: ClassifierName = "auto"
    column_groups: Indices | None = None  # for each dense column, which of a table's columns it came from
    prior: Floats | None = None  # what the classes' names say of each row; only for `auto`
    labeled_prior: Floats | None = None
    extend_prior: Callable[[Matrix, Floats], Floats] | None = None  # see `Prior`
    has_goal: bool = False  # if so, what counts is the errors left in this pool, and not the model
    origin: Self | None = None  # the pool that this one was derived from

    def __post_init__(self) -> None:
        if self.given_outputs is not None:
            object.__setattr__(self, "classifier_name", self.target.single_model(self.classifier_name))
        if self.features is not None and self.origin is None:
            self._sort_labeled()

    def _sort_labeled(self) -> None:
        keys = self.target.sort_keys(self.labels)
        order = labeled_order(self.labeled_features, keys, self.varying, self.run, self.given_labeled_outputs)
        for name in ("labeled_features", "labels", "given_labeled_outputs", "labeled_prior"):
            if (values := getattr(self, name)) is not None:
                object.__setattr__(self, name, values[order])

    @shared
    def points(self) -> Points:
        features = self.features
        norms = map_rows(lambda span: squared_norms(features[span]), self.size, row_width(features), self.run)
        return Points(features, norms)

    @shared
    def labeled(self) -> Points:
        return Points.of(self.labeled_features)

    @once
    def labeled_classes(self) -> Indices:
        """The classes or tags that some label names."""
        return self.target.classes_in(self.labels)

    @once
    def has_model(self) -> bool:
        return self.given_outputs is not None or self.prior is not None or self.target.can_fit(self.labels)

    @shared
    def model(self) -> Any:
        """The server's own, as `Target.fit` gives it."""
        return self.target.fit(self, self.features)

    @property
    def fitted_model(self) -> bool:
        return is_computed(self, "model") or (self.origin is not None and self.origin.fitted_model)

    @shared
    def outputs(self) -> Floats:
        """The caller's, or else those of the server's model. Needs `has_model`."""
        if self.given_outputs is not None:
            return self.given_outputs
        return self.target.outputs(self.model, self.features, self.prior)

    @shared
    def labeled_outputs(self) -> Floats | None:
        """From the same model as `outputs`; None if that is the caller's and none were sent."""
        if self.given_outputs is not None:
            return self.given_labeled_outputs
        return self.target.outputs(self.model, self.labeled_features, self.labeled_prior)

    @shared
    def doubts(self) -> Floats:
        return self.target.doubts(self)

    @shared
    def margins(self) -> Floats:
        """Needs class probabilities."""
        return self.measure(lead)

    def measure(self, measure: Callable[[Floats], Floats]) -> Floats:
        """Applies a function of the outputs to every row, a block at a time."""
        outputs = self.outputs
        return map_rows(lambda span: measure(outputs[span]), self.size, outputs.shape[1], self.run)


class Guide:
    """How a kind of label steers `auto`, once there is a model. By default, rows weigh as their doubt."""

    covers = True  # if not, a row is worth its `priority`, and less the nearer it is to a label or a pick

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def plan(self, covered: Points, count: int) -> None:
        """Is told the labeled and pending rows, and the size of the batch, before `weights` and `gains`."""

    @once
    def priority(self) -> Floats:
        """From 0 to 1 for every row: who gets a place on the shortlist. Without features, it is the score."""
        return self.problem.doubts

    @once
    def uncertainty(self) -> Floats:
        """Above 0 for every row. A large pool is sampled in proportion to it."""
        return LEAST_UNCERTAINTY + self.problem.doubts

    @property
    def oversampling(self) -> float:
        """How many rows are sampled and weighed for each that is kept."""
        return 1.0

    def weights(self, rows: Indices, stands_for: Floats) -> Floats:
        """What covering each of the sampled rows is worth, each of which `stands_for` so many of the pool."""
        return stands_for * self.uncertainty[rows]

    def embedding(self, sample: Indices) -> Embedding:
        """The space that is covered. `sample` is a uniform one of the pool."""
        return identity

    def width(self, usual: float) -> float:
        """The kernel's, given the median distance in that space to a labeled or pending row."""
        return usual

    def gains(self, coverage: Gains, rows: Indices, weights: Floats, picked: Indices) -> Gains:
        """What a pick is worth after those `picked`, given the `coverage` that it adds to the weighted rows.

        It may never rise as rows are picked.
        """
        return coverage


class Predictions(NamedTuple):
    labels: Labels
    doubts: Floats | None  # the chance that each is an error; None for want of a tolerance
    intervals: Floats | None = None  # rows x 2


class LabeledRows(NamedTuple):
    """The rows of a review, scaled."""

    features: Matrix
    column_groups: Indices | None
    prior: Floats | None


class Reviewing(Protocol):
    """What the engine does for a review."""

    run: Run
    classifier: ClassifierName

    def tickets(self, content: Matrix) -> Hashes:
        """A seeded number for each of these rows, from what it holds."""

    def rows(self) -> LabeledRows:
        """Needs `labeled`."""


class Suspicion(NamedTuple):
    """For each labeled row of a review."""

    scores: Floats  # from 0 to 1: how likely its label is to be wrong
    suggested: Labels
    tickets: Hashes  # they break ties
    consensus: Labels | None = None  # of several people's votes
    needs_vote: Mask | None = None


class Target(ABC):
    """One kind of label. It holds no state. The methods under a heading are due only with that offer."""

    name: ClassVar[str]
    offers: ClassVar[frozenset[Offer]]
    classifiers: ClassVar[tuple[ClassifierName, ...]] = ("auto",)  # the models that a request may name
    # The fields of `Sent` with the caller's model. The first of these that is sent has an entry for each row,
    # and stands for the row if there are no features.
    model_fields: ClassVar[tuple[str, ...]]
    other_fields: ClassVar[tuple[str, ...]] = ()  # that it reads too; any other is refused
    members_field: ClassVar[str] = "member_probabilities"
    outputs_name: ClassVar[str] = "probabilities"  # for messages
    without_model: ClassVar[str]  # what a request lacks when it has no model, for a warning
    needs_tolerance: ClassVar[bool] = False  # whether a prediction may be off and still be right

    @abstractmethod
    def check_labels(self, sent: Sent) -> tuple[Labels, int]:
        """One label for each labeled row, and the number of classes or tags."""

    @abstractmethod
    def check_model(self, sent: Sent, size: int, labels: Labels, classes: int, run: Run) -> Given:
        """The caller's model, for a pool of `size` rows."""

    def codes(self, labels: Labels) -> Indices | None:
        """Groups of like labels, numbered from 0, by which scaling and a table's columns are weighed."""
        return None

    def sort_keys(self, labels: Labels) -> Labels:
        """A number for each label, which orders labeled rows that are copies."""
        return labels

    def classes_in(self, labels: Labels) -> Indices:
        return np.empty(0, np.intp)

    def can_fit(self, labels: Labels) -> bool:
        return False

    def single_model(self, name: ClassifierName) -> ClassifierName:
        """What stands in for `auto` where a model is bagged, taken for linear, or assists the caller's."""
        return name

    def prior(
        self, parts: list[Matrix], similarity: Floats, groups: Indices | None, run: Run
    ) -> Prior | None:
        """What the `similarity` of the rows of all `parts` to each class's name says, if anything."""
        return None

    def fit(self, problem: Problem, unlabeled: Matrix) -> Any:
        """The model of the labeled rows, which may also learn from these. Equal input gives equal bits."""
        raise NotImplementedError

    def outputs(self, model: Any, features: Matrix, prior: Floats | None) -> Floats:
        raise NotImplementedError

    @abstractmethod
    def doubts(self, problem: Problem) -> Floats:
        """From 0 to 1 for every row: how unsure the model is."""

    def absolute_doubts(self, problem: Problem) -> Floats:
        """In the order of `doubts`, and comparable between parts of a pool."""
        return problem.doubts

    def uncertainty(self, problem: Problem, measure: Measure) -> Floats:
        """Every row's score by a measure that is on offer. Those of disagreement are at least 0."""
        raise NotImplementedError

    def has_members(self, problem: Problem) -> bool:
        """Whether there is an ensemble whose disagreement can be measured."""
        return problem.members is not None

    def blank_rows(self, problem: Problem) -> Indices:
        """Rows of which the model says nothing. A strategy that reads the model takes them last."""
        return np.empty(0, np.intp)

    def ambiguity(self, problem: Problem) -> float:
        """The signal of that name, from 0 to 1."""
        return float(problem.doubts.mean())

    def guide(self, problem: Problem) -> Guide:
        return Guide(problem)

    def row_bytes(self, work: Work) -> int:
        """What the outputs and doubts of all rows take, whoever's model gives them."""
        return (12 if work.row_width else 8) * work.classes * (work.rows + work.labeled_rows)

    def model_bytes(self, work: Work) -> int:
        """What `work.classifier` holds while it is fitted and applied."""
        return 0

    def block_bytes(self, work: Work) -> int:
        """The threads' blocks for the model, which are freed before a strategy takes its own."""
        return 0

    # "predictions"

    def predict(self, outputs: Floats, tolerance: float | None) -> Predictions | None:
        """New arrays. None if the outputs serve only for picking."""
        raise NotImplementedError

    def is_error(self, predictions: Labels, labels: Labels, tolerance: float | None) -> Mask:
        raise NotImplementedError

    def hashes(self, labels: Labels, names: Hashes) -> Hashes:
        """Of each label, given those of the classes' names. Receipts hold them, so they may never change."""
        raise NotImplementedError

    def recoded(self, labels: Labels, places: Indices, classes: int) -> Labels:
        """The same labels in a list of so many `classes`, where class k stands at `places[k]`.

        That is -1 for a class that the list lacks, which no label names.
        """
        return labels

    def review(self, sent: Sent, reviewing: Reviewing) -> Suspicion:
        """Checks the labels, and judges each by a model that has not seen it."""
        raise NotImplementedError

    def review_bytes(self, work: Work) -> int:
        """What a review takes beyond `model_bytes`."""
        return 0

    # "has_class", with which column k of the outputs is the chance of class k

    def has_class(self, labels: Labels, position: int) -> Mask:
        raise NotImplementedError
