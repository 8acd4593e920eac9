"""Columns of numbers: the shared grammar, with the decimal mark that the file turns out to use.

Only the spelling is undone here. A column in which every cell is a number becomes floats; any other stays
text, with its numbers respelled, and the server decides what it is.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from querypick.common.numerals import DECORATION, NUMERAL, THOUSANDS, DecimalMark, shared_unit, undecorated
from querypick.common.phrases import quoted
from querypick.files.cells import as_text, stored_numbers
from querypick.files.errors import FileError
from querypick.files.strings import Mask, Shapes, as_arrow, holds, replaced, rewritten
from querypick.files.table import Table

_PLAIN_OR_EMPTY = r"(?:-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?)?"
_BOOLEAN_OR_EMPTY = "(?i:true|false|)"
_DIGIT = "[0-9\uff10-\uff19]"
_DIGITS_AND_MARKS = r"[-+]?[.,]?[0-9][0-9.,' ]*(?:[eE][-+]?[0-9]+)?"
# Leading zeros, and more digits than a float holds, mark a code.
_CODE = r"0[0-9]+|[0-9]{16,}"


@dataclass(frozen=True)
class _Numerals:
    """A column of mostly numbers, and which cells can be read with each decimal mark."""

    name: str
    text: pd.Series
    unit: str
    is_decorated: Mask
    bare: Shapes
    stored: Mask
    point: Mask
    comma: Mask

    def proof(self) -> dict[DecimalMark, int]:
        """For each mark, the first row that can be read with no other."""
        only: dict[DecimalMark, Mask] = {"point": self.point & ~self.comma, "comma": self.comma & ~self.point}
        return {mark: int(rows.argmax()) for mark, rows in only.items() if rows.any()}

    def doubtful(self) -> pd.Series:
        """Cells such as 1.234, whose value depends on the mark."""
        return self.text[self.point & self.comma & self.bare.containing("[.,]")]

    def read(self, mark: DecimalMark) -> pd.Series:
        written = self.point if mark == "point" else self.comma
        text = replaced(
            self.text,
            written & bool(self.unit),
            lambda cells: pc.utf8_slice_codeunits(cells, 0, -len(self.unit)),
        )
        text = rewritten(text, written & self.is_decorated, undecorated)
        grouped = written & self.bare.containing(THOUSANDS[mark])
        text = replaced(text, grouped, lambda cells: pc.replace_substring_regex(cells, THOUSANDS[mark], ""))
        text = replaced(text, written, lambda cells: pc.replace_substring(cells, ",", "."))
        shapes = Shapes.of(text)
        if not (written | self.stored | shapes.matching("")).all() or shapes.matching(_CODE).any():
            return text
        return _floats(text)


def read_columns(
    table: Table, cells: pd.DataFrame, verbatim: Collection[str], decimal: DecimalMark | None
) -> pd.DataFrame:
    """`cells` as columns of floats or of text, with missing values. `verbatim` columns stay text."""
    columns, numerals = {}, []
    proven: set[DecimalMark] = set()
    for name, stored in cells.items():
        column = stored.dt.total_seconds() if stored.dtype.kind == "m" else stored
        if name not in verbatim and _fits_floats(column):
            columns[name] = column.to_numpy(np.float64, na_value=np.nan)
            continue
        text = as_text(column)
        if holds(text, "\r"):
            text = text.str.replace("\r", "\n", regex=False)  # as a copy in CSV has it
        shapes = Shapes.of(text)
        # Most files hold nothing else, and this spares them the search for marks.
        if name not in verbatim and decimal != "comma" and is_plain_numbers(shapes, table.delimiter):
            columns[name] = _floats(text)
            if holds(shapes.distinct, "."):
                proven.add("point")
            continue
        columns[name] = text.str.lower() if shapes.matching(_BOOLEAN_OR_EMPTY).all() else text
        if name not in verbatim and (found := _find_numerals(name, column, text, shapes)):
            numerals.append(found)
            proven.update(found.proof())
    for column in numerals:
        columns[column.name] = column.read(decimal or _settle(table, column, proven))
    return pd.DataFrame({name: _with_missing(column) for name, column in columns.items()}, index=cells.index)


def is_plain_numbers(shapes: Shapes, delimiter: str | None) -> bool:
    """Whether every filled cell is a number as programs write it, with no doubt about its point."""
    if not shapes.matching(_PLAIN_OR_EMPTY).all():
        return False
    return delimiter == "," or not shapes.matching(r"-?[1-9][0-9]{0,2}\.[0-9]{3}").any()


def _floats(text: pd.Series) -> pd.Series:
    cells = as_arrow(text)
    numbers = pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64())
    return pd.Series(np.asarray(numbers), index=text.index)


def _fits_floats(column: pd.Series) -> bool:
    if pd.api.types.is_integer_dtype(column.dtype):
        return not (column.abs() >= 10**15).any()
    return bool(pd.api.types.is_float_dtype(column.dtype))


def _with_missing(column: pd.Series) -> pd.Series:
    return column.mask(column == "") if isinstance(column.dtype, pd.StringDtype) else column


def _find_numerals(name: str, column: pd.Series, text: pd.Series, shapes: Shapes) -> _Numerals | None:
    filled = ~shapes.matching("")
    if 2 * shapes.containing(_DIGIT).sum() < filled.sum() or not filled.any():
        return None
    # A unit counts only if all the cells that have digits carry the same.
    unit = shared_unit(shapes.distinct[shapes.distinct.str.contains(_DIGIT)].tolist())
    distinct = shapes.distinct.str.removesuffix(unit) if unit else shapes.distinct
    is_decorated = distinct.str.contains(DECORATION).to_numpy(bool)
    bare = Shapes(rewritten(distinct, is_decorated, undecorated), shapes.codes)
    stored = stored_numbers(column)
    written = bare.matching(_DIGITS_AND_MARKS) & ~stored
    point, comma = (written & bare.matching(pattern) for pattern in (NUMERAL["point"], NUMERAL["comma"]))
    # Dates, versions and lists of numbers have digits and marks too, but fit neither pattern.
    if (
        2 * (point | comma | stored).sum() < filled.sum()
        or 10 * (written & ~point & ~comma).sum() > filled.sum()
    ):
        return None
    return _Numerals(name, text, unit, is_decorated[shapes.codes], bare, stored, point, comma)


def _settle(table: Table, column: _Numerals, proven_in_file: set[DecimalMark]) -> DecimalMark:
    """The column's decimal mark: by its own cells, else by the other columns, else by the separator."""
    proof = column.proof()
    if len(proof) == 2:
        point, comma = (f"{quoted(column.text[row])} in {table.place(row)}" for row in proof.values())
        raise FileError(
            f"{table.path}: column {quoted(column.name)} has both {point} and {comma}; write its numbers "
            f"with one decimal mark, or pass --column-type {quoted(column.name + '=category')}"
        )
    if proof:
        return next(iter(proof))
    doubtful = column.doubtful()
    if doubtful.empty or (table.delimiter == "," and not doubtful.str.contains(",").any()):
        return "point"
    if len(proven_in_file) == 1:
        return next(iter(proven_in_file))
    # Where the comma marks decimals, spreadsheet programs separate cells with semicolons.
    if table.delimiter == "," and not proven_in_file:
        return "point"
    value = doubtful.iloc[0]
    raise FileError(
        f"{table.where(doubtful.index[0])}, column {quoted(column.name)}: {value} could be "
        f"{value.replace('.', '').replace(',', '')} or a number with three decimals; "
        "pass --decimal point or --decimal comma"
    )
