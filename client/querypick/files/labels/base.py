"""What a kind of label must say for itself: how files hold it, and how it is compared and put into words."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from querypick.common.choices import Task
from querypick.common.errors import InvalidInput, describe
from querypick.common.phrases import listed, quoted
from querypick.files.errors import FileError
from querypick.files.table import ReadOptions, Table

Labels: TypeAlias = Sequence[str | None]
Where: TypeAlias = Callable[[int], str]

_GROUPS_SHOWN = 4


@dataclass(frozen=True)
class LabelKind(ABC):
    """The columns that hold a run's labels, and what they mean.

    Between reading and writing, a label of any kind is one text, and equal labels have the same text.
    """

    names: tuple[str, ...]

    task: ClassVar[Task] = "classification"
    noun: ClassVar[str] = "Class"
    plural: ClassVar[str] = "classes"
    """What `groups` names."""
    options: ClassVar[frozenset[str]]
    """Of the options that not every kind has a use for."""
    hint: ClassVar[str] = ""
    """For whoever fills in a sheet, unless a label is one entry of its drop-down."""
    is_one_class: ClassVar[bool] = False
    """If so, labels can be counted as votes, and two models' agreement measured."""

    @property
    def subject(self) -> str:
        return f"--task {self.task}"

    def classes(self, declared: Sequence[str]) -> tuple[str, ...]:
        """Every class or tag, if they are known beforehand."""
        return tuple(declared)

    def of_source(self, table: Table, options: ReadOptions, classes: Sequence[str]) -> Self:
        """With the source's own spelling of the names and the labels, by which its sheets are read too."""
        return replace(self, names=tuple(table.find(name) or name for name in self.names))

    def is_in(self, table: Table) -> bool:
        return any(map(table.find, self.names))

    @abstractmethod
    def read(self, table: Table, columns: Sequence[str], options: ReadOptions) -> list[str | None]:
        """Each row's label, or None. `columns` are those of the table that stand for `names`."""

    def check(self, labels: Labels, classes: Sequence[str], where: Where) -> None:
        """Refuse what only shows among all the labels, such as a slip."""
        return

    def warnings(self, labels: Labels, classes: Sequence[str]) -> list[str]:
        return []

    @abstractmethod
    def cells(self, labels: Labels, old: pd.DataFrame, had: Labels, *, as_text: bool) -> dict[str, pd.Series]:
        """The label columns of a copy of the source, whose own are `old` and hold the labels `had`.

        `as_text` says that both are delimited text, in which a cell has no type.
        """

    def written(self, values: NDArray[Any], *, as_text: bool) -> pd.Series:
        """Numbers in the labels' own unit, such as the ends of their intervals."""
        return pd.Series(values)

    def choices(self, classes: Sequence[str]) -> Sequence[str]:
        """A sheet's drop-down."""
        return ()

    def sent(self, labels: Sequence[str]) -> list[Any]:
        """As the SDK takes them, and as JSON shows them."""
        return list(labels)

    def received(self, labels: NDArray[Any]) -> list[str]:
        return list(map(str, labels))

    def with_class(self, name: str) -> str:
        """The label of a row that has just this class or tag."""
        return name

    def suggested(self, labels: NDArray[Any]) -> list[str]:
        """As `received`, for a person to read."""
        return self.received(labels)

    def are_probabilities(self, matrix: NDArray[Any]) -> NDArray[np.bool_]:
        """Which rows hold a model's prediction."""
        return np.asarray(np.isclose(matrix.sum(axis=1), 1, atol=0.01))

    def groups(self, labels: Sequence[str]) -> list[list[str]]:
        """What each label is counted and coloured under."""
        return [[label] for label in labels]

    def in_order(self, groups: Sequence[str]) -> list[str]:
        return sorted(groups)

    def tally(self, labels: Sequence[str]) -> Counter[str]:
        return Counter(chain.from_iterable(self.groups(labels)))

    def summary(self, labels: Sequence[str]) -> str:
        counts = [f"{count:,} as {quoted(name)}" for name, count in self.tally(labels).most_common()]
        return listed(counts, _GROUPS_SHOWN, str)

    # For a simulation, whose `answers` are as the SDK takes them.

    def encoded(self, labels: Sequence[str]) -> tuple[list[str], NDArray[Any]]:
        """The classes or tags, and the labels as the engine takes them."""
        classes, codes = np.unique(np.array(labels, dtype=object), return_inverse=True)
        return classes.tolist(), codes

    def strata(self, encoded: NDArray[Any]) -> NDArray[Any]:
        """Groups of rows, of which a sample must leave out none."""
        return encoded

    def extent(self, labels: Sequence[str]) -> str:
        """To follow "1,000 rows"."""
        return f"in {len(set(labels)):,} classes of {quoted(self.names[0])}"

    @staticmethod
    def are_wrong(predictions: NDArray[Any], answers: NDArray[Any], tolerance: float | None) -> NDArray[Any]:
        return np.asarray(predictions != answers)

    @staticmethod
    def have(answers: NDArray[Any], wanted: object) -> NDArray[Any]:
        return np.asarray(answers == wanted)


@contextmanager
def placing(table: Table, column: str, rows: Sequence[int], fix: str = "") -> Iterator[None]:
    """Name the line of a fault in one of the cells of these `rows`."""
    try:
        yield
    except InvalidInput as error:
        place = f"{table.where(rows[error.row or 0])}, column {quoted(column)}"
        raise FileError(describe(error.problem, place, error.value) + fix) from None


def filled(text: pd.Series) -> tuple[list[int], list[str]]:
    """The rows that are not empty, and their cells."""
    rows = np.flatnonzero(text != "")
    return rows.tolist(), text.iloc[rows].tolist()


def spread(size: int, rows: Sequence[int], labels: Labels) -> list[str | None]:
    """These `labels` at these `rows`, and None at all others."""
    column: list[str | None] = [None] * size
    for row, label in zip(rows, labels, strict=True):
        column[row] = label
    return column


def respelled(labels: Labels, spell: Callable[[str], object]) -> pd.Series:
    """Calls `spell` once for each distinct label."""
    codes, distinct = pd.factorize(np.array(labels, object))
    cells = np.fromiter([*map(spell, distinct), None], object, len(distinct) + 1)
    return pd.Series(cells[codes], dtype=object)


def keeping(old: pd.DataFrame, had: Labels, name: str, new: pd.Series) -> pd.Series:
    """The `new` cells, but the source's own where it had the label."""
    return new.mask(pd.notna(np.array(had, object)), old[name].astype(object)) if name in old else new


def own_cells(old: pd.DataFrame, had: Labels, name: str) -> list[Any]:
    return old[name][pd.notna(np.array(had, object))].tolist() if name in old else []
