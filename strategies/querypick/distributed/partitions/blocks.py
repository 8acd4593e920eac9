"""A source, its partitions, and the blocks of rows in which they are read."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from querypick.common.errors import InvalidInput
from querypick.common.labels import Label
from querypick.strategies import Run
from querypick.strategies.numerics.arrays import Floats, Indices, Mask
from querypick.strategies.targets.inputs import checked_probabilities

# A worker's thread holds one block and a few copies of it, however large the partition is.
BLOCK_CELLS = 1 << 22
BLOCK_ROWS = 1 << 18

# The table's columns that make up a matrix, each with the length of its lists, or None for plain numbers.
Lengths: TypeAlias = Mapping[str, int | None]


class BadPartition(InvalidInput):
    """A partition cannot be used. `field` is a file's path or "partition 3", and `row` counts within it."""


class MissingNumber(BadPartition):
    """A matrix cannot have a missing cell, but a table can."""


class Tally(NamedTuple):
    """A number of rows, and how many of them are unlabeled."""

    rows: int = 0
    unlabeled: int = 0

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.rows + other.rows, self.unlabeled + other.unlabeled)


class Place(NamedTuple):
    """A partition's name, and a row of it."""

    partition: str
    row: int = 0

    def plus(self, rows: int) -> "Place":
        return Place(self.partition, self.row + int(rows))

    def fault(self, row: int, column: str | None, problem: str, value: str | None = None) -> BadPartition:
        return BadPartition(
            self.partition, "{place} " + problem, row=self.row + row, column=column, value=value
        )

    @contextmanager
    def naming(self, rows: Indices, lengths: Lengths) -> Iterator[None]:
        """Moves the engine's errors from a matrix of these rows and columns to the partition."""
        try:
            yield
        except InvalidInput as error:
            problem = "probabilities: " * (error.field == "probabilities") + error.problem
            column = error.column
            if lengths and isinstance(column, int):
                column, entry = cells_of(lengths)[column]
                problem = problem.replace("{place}", "{place}" + entry)
            row = None if error.row is None else self.row + rows[error.row]
            raise BadPartition(self.partition, problem, row=row, column=column, value=error.value) from None

    def probabilities(self, given: Floats, rows: Indices, lengths: Lengths) -> Floats | None:
        with self.naming(rows, lengths):
            return checked_probabilities(given, "probabilities", len(given), given.shape[1], Run(threads=1))


@dataclass(frozen=True, kw_only=True)
class Block:
    place: Place  # of its first row
    features: Floats  # as stored; it has no columns if the pool is a table, or probabilities alone
    cells: Any = None  # a table's columns, in Arrow
    labeled: Mask
    labels: list[Label] = field(default_factory=list)
    ids: NDArray[Any] | None = None
    probabilities: Floats | None = None  # of the unlabeled rows
    lengths: Lengths = field(default_factory=dict)
    before: Tally = field(default_factory=Tally)  # the pool's rows ahead of this block

    @property
    def tally(self) -> Tally:
        return Tally(len(self.labeled), len(self.labeled) - len(self.labels))


class Partition(ABC):
    """What one task reads. `data` is the value of the Dask task that it depends on, if any."""

    start: Place

    def known_tally(self) -> Tally | None:
        """The tally, if it takes no task to find."""
        return None

    @abstractmethod
    def tally(self, data: Any) -> Tally: ...

    @abstractmethod
    def blocks(self, data: Any) -> Iterator[Block]: ...


@dataclass(frozen=True)
class Source:
    """A pool's partitions in order, and beside each the Dask task that gives its data, if it needs one."""

    partitions: Sequence[Partition]
    data: Sequence[Any]
    features: Sequence[str] | None = None  # the columns that are features; None for an array
    label: str | None = None  # the column of labels
    warnings: Sequence[str] = ()
    graph: Mapping[Any, Any] = field(default_factory=dict)  # the tasks that `data` refers to
    ids: str | None = None  # the column of ids
    column_types: Mapping[str, str] | None = None  # those that the caller set; None unless it is a table


def block_rows(width: int) -> int:
    return max(1, min(BLOCK_ROWS, BLOCK_CELLS // max(1, width)))


def cells_of(lengths: Lengths) -> list[tuple[str, str]]:
    """For each column of a matrix, the table's column and the place in its lists, such as "[2]"."""
    return [(name, f"[{at}]" * bool(length)) for name, length in lengths.items() for at in range(length or 1)]


def as_floats(values: NDArray[Any]) -> Floats:
    """In the narrowest float type that holds the values."""
    return np.asarray(values, np.result_type(values.dtype, np.float32))
