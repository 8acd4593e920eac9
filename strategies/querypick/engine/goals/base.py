"""What a goal is, and what it needs from the rest of the engine."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Protocol

from querypick.common.errors import InvalidInput
from querypick.engine.goals.ledger import Ledger, Rows
from querypick.engine.goals.plan import AuditPlan
from querypick.engine.goals.receipts import Records, Source, State
from querypick.strategies.numerics.arrays import Floats, Hashes, Indices, Labels, Mask
from querypick.strategies.targets.base import Offer


@dataclass(frozen=True)
class Guesses:
    """For each row, a label and the model's own chance that the row is an error."""

    predictions: Labels
    keys: Hashes  # of the predictions
    doubts: Floats
    source: Source = Source.SERVER
    digest: int = 0  # it changes when the predictions of an audit do
    intervals: Floats | None = None
    has_doubts: bool = True  # if not, `doubts` are only a start for the calibration

    def __getitem__(self, rows: slice | Indices) -> "Guesses":
        return replace(
            self,
            predictions=self.predictions[rows],
            keys=self.keys[rows],
            doubts=self.doubts[rows],
            intervals=None if self.intervals is None else self.intervals[rows],
        )


class Prospect(NamedTuple):
    teaching: int  # more labels
    chances: Floats  # that each row is then an error
    allowed: int


class Models(Protocol):
    """The request's models. Each is fitted only when asked for."""

    def given(self) -> Guesses | None:
        """The caller's, for the pool."""

    def previous(self) -> Guesses | None:
        """The caller's predictions of the round before."""

    def current(self) -> Guesses | None:
        """The caller's, or else from the server's model of all labels. None without a label."""

    def frozen(self, taught: Mask, open_rows: Indices) -> Guesses | None:
        """From the server's model of the `taught` labeled rows: for the pool, and then for `open_rows`.

        It must be the same in every request that has those rows, whichever of the others are labeled by then.
        """

    def teach(self, count: int) -> Indices:
        """The strategy's picks."""


class Goal(ABC):
    """A job that is done once few enough errors are proved to be left among the unlabeled rows.

    It teaches first, and then audits. What an error is, and how many may be left, is the goal's to say.
    """

    needs: ClassVar[Offer]  # of the kind of label
    confidence: float
    tolerance: float | None = None  # within which a predicted value is right

    def __post_init__(self) -> None:
        kind = type(self).__name__.lower()
        for name, value in vars(self).items():
            if name != "tolerance" and isinstance(value, float) and not 0 < value < 1:
                problem = "must be a share between 0 and 1, such as 0.05 or 0.95, not {value}"
                raise InvalidInput(f"goal.{kind}.{name}", problem, value=f"{value:g}")

    @property
    @abstractmethod
    def name(self) -> str:
        """Receipts count only for a goal of the same name."""

    @property
    @abstractmethod
    def bound(self) -> float:
        """The error or recall that is to be proved. Changing it keeps the evidence."""

    @abstractmethod
    def is_error(self, rows: Rows, receipts: Records, labels: Labels) -> Mask:
        """Of answered picks, each by its receipt and its label."""

    @abstractmethod
    def allowed(self, ledger: Ledger) -> int:
        """How many errors may be left."""

    @abstractmethod
    def proved(self, ledger: Ledger, errors: float, found_later: int = 0) -> float:
        """In the terms of `bound`, what it means that at most so many errors are, or once were, left."""

    @abstractmethod
    def current(self, ledger: Ledger, models: Models, state: State) -> tuple[Guesses | None, State]:
        """The best guesses now, outside an audit, and the new period's state with what they showed."""

    @abstractmethod
    def teach(self, ledger: Ledger, models: Models, guesses: Guesses | None, count: int) -> Indices: ...

    @abstractmethod
    def is_taught(
        self, ledger: Ledger, state: State, guesses: Guesses, chances: Floats, plan: AuditPlan
    ) -> bool:
        """Whether auditing now is cheaper than teaching on. It decides the cost, and never the guarantee."""

    @abstractmethod
    def freeze(self, ledger: Ledger, models: Models, state: State, guesses: Guesses) -> Guesses | None:
        """The guesses that an audit which begins now is about; None if none can begin."""

    @abstractmethod
    def audited(self, ledger: Ledger, models: Models) -> Guesses | None:
        """The guesses that the running audit is about; None if they cannot be had any more."""

    @abstractmethod
    def prospects(self, ledger: Ledger, chances: Floats) -> Iterator[Prospect]:
        """While teaching: where an audit may expect to begin. Only `labels_remaining` depends on it."""

    def gives_up(self, ledger: Ledger, plan: AuditPlan) -> bool:
        """Whether teaching again, and then a new audit, is clearly cheaper than going on with this one."""
        return False

    def advice(self, ledger: Ledger, models: Models, state: State) -> list[str]:
        """Warnings about a round that ends in this state."""
        return []
