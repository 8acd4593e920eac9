"""A number a row."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from querypick.common.label_cells import fold
from querypick.common.numerals import DecimalMark, parse_number, shared_unit
from querypick.common.phrases import quoted
from querypick.common.task_cells import read_values
from querypick.files.cells import as_text, spelled, stored_numbers
from querypick.files.errors import FileError
from querypick.files.labels.base import LabelKind, Labels, filled, keeping, placing, spread
from querypick.files.reading.numerals import read_columns
from querypick.files.table import ReadOptions, Table

_SHOWN_DIGITS = 6
_RANGES = 4
_ROWS_FOR_MARK = 50


@dataclass(frozen=True)
class ValueColumn(LabelKind):
    mark: DecimalMark | None = None
    """The source's, if anything shows it."""
    unit: str = ""

    task = "regression"
    noun, plural = "Range", "ranges"
    options = frozenset({"--model-value", "--model-spread", "--max-error", "--tolerance"})
    hint = "Each label is a number."

    def of_source(self, table: Table, options: ReadOptions, classes: Sequence[str]) -> Self:
        own, texts = super().of_source(table, options, classes), []
        if self.is_in(table):
            texts = _typed(table, own.names[0], options)[1]
        unit = shared_unit(texts)
        mark = options.decimal or _evident_mark({text.removesuffix(unit) for text in texts})
        if mark is None and table.delimiter is not None:
            head = set(table.cells.head(_ROWS_FOR_MARK).astype(str).fillna("").to_numpy().flat)
            mark = "point" if table.delimiter == "," else _evident_mark(head)
        return replace(own, mark=mark, unit=unit)

    def read(self, table: Table, columns: Sequence[str], options: ReadOptions) -> list[str | None]:
        (column,) = columns
        rows, texts = _typed(table, column, options)
        # People may leave out the source's unit, but another one is no unit of these labels.
        texts = [text.removesuffix(self.unit.strip()).strip() or text for text in texts]
        if self.unit and (other := shared_unit(texts)):
            raise FileError(
                f"{table.where(rows[0])}, column {quoted(column)} is in {quoted(other.strip())}, "
                f"but the source's labels are in {quoted(self.unit.strip())}"
            )
        mark = self.mark or options.decimal
        with placing(
            table, column, rows, "; correct it, or if it means no label yet, name it in --unlabeled"
        ):
            values = read_values(texts, (), mark or "point")
            is_ambiguous = mark is None and values != read_values(texts, (), "comma")
        if is_ambiguous:  # as 1,234 is, which the table's other numbers may settle
            cells = table.cells.assign(**{column: pd.Series(texts, rows, object)})
            values = pd.to_numeric(read_columns(table, cells, (), None)[column].iloc[rows]).tolist()
        stored = np.flatnonzero(_are_stored(table.cells[column]))
        gaps = [parse_number(word) for word in options.unlabeled]
        numbers = np.concatenate([np.array(values, float), table.cells[column].iloc[stored].to_numpy(float)])
        labels = self.received(np.where(np.isin(numbers, gaps), np.nan, numbers))
        return spread(len(table), [*rows, *stored.tolist()], [label or None for label in labels])

    def cells(self, labels: Labels, old: pd.DataFrame, had: Labels, *, as_text: bool) -> dict[str, pd.Series]:
        (name,) = self.names
        new = self.written(np.array(labels, float), as_text=as_text)
        return {name: keeping(old, had, name, new) if as_text or self.unit else new}

    def written(self, values: NDArray[Any], *, as_text: bool) -> pd.Series:
        """With the source's decimal mark and unit, since a column is read by one of each."""
        numbers = pd.Series(values)
        if not as_text and not self.unit:
            return numbers.astype(object).mask(numbers.isna(), None)
        text = (
            spelled(numbers).str.replace(".", "," if self.mark == "comma" else ".", regex=False) + self.unit
        )
        return text.astype(object).mask(numbers.isna(), None)

    def sent(self, labels: Sequence[str]) -> list[Any]:
        return list(map(float, labels))

    def received(self, labels: NDArray[Any]) -> list[str]:
        return list(spelled(pd.Series(labels + 0.0)).tolist())  # -0.0 becomes 0.0

    def suggested(self, labels: NDArray[Any]) -> list[str]:
        return list(map(_shown, labels))

    def groups(self, labels: Sequence[str]) -> list[list[str]]:
        """Ranges with about as many labels each."""
        values = pd.Series(self.sent(labels), dtype=float)
        ranges = values.groupby(np.ceil(_RANGES * values.rank(method="max", pct=True)))
        ends = zip(ranges.transform("min"), ranges.transform("max"), strict=True)
        return [[" to ".join(dict.fromkeys(map(_shown, pair)))] for pair in ends]

    def in_order(self, groups: Sequence[str]) -> list[str]:
        return sorted(groups, key=lambda name: float(name.split()[0]))

    def summary(self, labels: Sequence[str]) -> str:
        values = self.sent(labels)
        return f"from {_shown(min(values))} to {_shown(max(values))}{self.unit}"

    def encoded(self, labels: Sequence[str]) -> tuple[list[str], NDArray[Any]]:
        return [], np.array(labels, float)

    def strata(self, encoded: NDArray[Any]) -> NDArray[Any]:
        return np.zeros(len(encoded), np.intp)

    def extent(self, labels: Sequence[str]) -> str:
        return f"with values of {quoted(self.names[0])} {self.summary(labels)}"

    @staticmethod
    def are_wrong(predictions: NDArray[Any], answers: NDArray[Any], tolerance: float | None) -> NDArray[Any]:
        return np.asarray(np.abs(predictions - answers.astype(float)) > (tolerance or 0))


def _are_stored(column: pd.Series) -> NDArray[np.bool_]:
    """Which cells are finite numbers by their type, and so have no decimal mark to doubt."""
    is_number = np.full(len(column), True) if column.dtype.kind in "iuf" else stored_numbers(column)
    is_number[is_number] = np.isfinite(column[is_number].to_numpy(float, na_value=np.nan))
    return is_number


def _typed(table: Table, column: str, options: ReadOptions) -> tuple[list[int], list[str]]:
    """The other cells that hold a label, and their rows."""
    cells, gaps = table.cells[column], set(map(fold, options.unlabeled))
    rows, texts = filled(as_text(cells).mask(_are_stored(cells), ""))
    kept = [at for at, text in enumerate(texts) if not gaps or fold(text) not in gaps]
    return [rows[at] for at in kept], [texts[at] for at in kept]


def _evident_mark(texts: Iterable[str]) -> DecimalMark | None:
    """The one mark that some of these can only be read with."""
    marks: tuple[DecimalMark, ...] = ("point", "comma")
    fitting = ([mark for mark in marks if math.isfinite(parse_number(text, mark))] for text in texts)
    proven = {some[0] for some in fitting if len(some) == 1}
    return proven.pop() if len(proven) == 1 else None


def _shown(value: float) -> str:
    return np.format_float_positional(value, _SHOWN_DIGITS, fractional=False, trim="-")
