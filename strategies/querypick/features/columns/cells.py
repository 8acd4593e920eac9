"""One column's cells over unlabeled and labeled rows together, in a form that forgets the dtype."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import count, filterfalse, repeat
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from querypick.common.errors import InvalidInput, LimitExceeded
from querypick.common.label_cells import fold
from querypick.common.phrases import quoted
from querypick.features.limits import MAX_CELL_CHARACTERS
from querypick.strategies import Run
from querypick.strategies.numerics.arrays import Floats, Mask

MISSING = -1
_DASHES = ["-", "--", "\N{EN DASH}", "\N{EM DASH}"]
_MISSING_MARKS = frozenset(
    ["", "?", *_DASHES, "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none"]
)
_LONGEST_MARK = max(map(len, _MISSING_MARKS))
_EXACT_INTEGERS = 2**53
_VALUES_PER_CHECK = 8_192
_ALIKE_DIGITS = bytes.maketrans(b"0123456789", b"1111111111")
_LONGEST_LEVEL = 200
_MOST_UNREPEATED_LEVELS = 10_000


@dataclass(frozen=True)
class Origin:
    """Where a column came from, for messages. Unlabeled rows come first."""

    name: str
    unlabeled_rows: int

    def error(self, row: int, problem: str, value: str | None = None) -> InvalidInput:
        field, row = self.locate(row)
        return InvalidInput(field, problem, row=row, column=self.name, value=value)

    def locate(self, row: int) -> tuple[str, int]:
        return ("labeled", row - self.unlabeled_rows) if row >= self.unlabeled_rows else ("unlabeled", row)


@dataclass(frozen=True)
class Strings:
    """A column as its sorted distinct values, and each row's position among them or MISSING."""

    values: list[str]
    codes: NDArray[np.int32]
    counts: NDArray[np.intp]

    @classmethod
    def of(cls, cells: Sequence[str]) -> Strings:
        # Each row first gets the row in which its cell first occurs, so that all else is done once a cell.
        firsts: dict[str, int] = {}
        rows = np.fromiter(map(firsts.setdefault, cells, count()), np.intp, len(cells))
        trimmed = list(map(str.strip, firsts))
        values = sorted(filterfalse(_is_missing, dict.fromkeys(trimmed)))
        position = dict(zip(values, count()))
        codes = np.empty(len(cells), np.int32)
        codes[list(firsts.values())] = list(map(position.get, trimmed, repeat(MISSING)))
        codes = codes[rows]
        return cls(values, codes, np.bincount(codes[codes != MISSING], minlength=len(values)))

    @property
    def filled(self) -> int:
        return int(self.counts.sum())

    def folded(self) -> Strings:
        """The column with each value as its `level`."""
        if len(self.values) == self.filled > _MOST_UNREPEATED_LEVELS:
            return self  # ids or texts, for which this would only take time
        keys = list(map(level, self.values))
        levels = sorted(dict.fromkeys(keys))
        position = {key: code for code, key in enumerate(levels)}
        codes = np.array([*map(position.get, keys), MISSING], np.int32)[self.codes]
        return Strings(levels, codes, np.bincount(codes[codes != MISSING], minlength=len(levels)))

    def parse(self, parser: Callable[[list[str]], NDArray[np.float64]], run: Run) -> NDArray[np.float64]:
        """What `parser` makes of the distinct values, which it is given a block at a time."""
        parsed = []
        for start in range(0, max(len(self.values), 1), _VALUES_PER_CHECK):
            run.check()
            parsed.append(parser(self.values[start : start + _VALUES_PER_CHECK]))
        return np.concatenate(parsed)

    def spread(self, per_value: NDArray[np.float64]) -> NDArray[np.float64]:
        """One number a row from one number a value, with NaN for missing cells."""
        return np.append(per_value, np.nan)[self.codes]

    def first(self, chosen: Mask) -> tuple[int, str]:
        """The first row that holds one of the chosen values, and that value, quoted."""
        row = int(np.argmax(np.append(chosen, False)[self.codes]))
        return row, quoted(self.values[self.codes[row]])


def gather(parts: Sequence[pd.Series], origin: Origin) -> Floats | Strings:
    """Join a column's unlabeled and labeled cells: as floats if all are numbers, otherwise as strings."""
    parts = [part.dt.total_seconds() if part.dtype.kind == "m" else part for part in parts]
    if all(map(_fits_floats, parts)):
        narrow = all(part.dtype == np.float32 for part in parts)
        dtype = np.float32 if narrow else np.float64
        return np.concatenate([part.to_numpy(dtype, na_value=np.nan) for part in parts])
    cells: list[str] = []
    for part in parts:
        cells += _as_strings(part, len(cells), origin)
    if max(map(len, cells), default=0) > MAX_CELL_CHARACTERS:
        row, cell = next(pair for pair in enumerate(cells) if len(pair[1]) > MAX_CELL_CHARACTERS)
        field, row = origin.locate(row)
        problem = f"{{place}} has {len(cell):,} characters and the limit is {MAX_CELL_CHARACTERS:,}"
        raise LimitExceeded("text_length", problem, field=field, row=row, column=origin.name)
    return Strings.of(cells)


def shapes_of(values: Sequence[str], longest: int) -> tuple[list[str], NDArray[np.intp]]:
    """The distinct values once every digit is 1, and which each value has. A longer value has the shape "".

    A million dates or codes have a few shapes, and a pattern need only be tried on those.
    """
    shapes = [
        value.encode("utf-8", "surrogatepass").translate(_ALIKE_DIGITS) if len(value) <= longest else b""
        for value in values
    ]
    position = dict(zip(dict.fromkeys(shapes), count()))
    codes = np.fromiter(map(position.__getitem__, shapes), np.intp, len(shapes))
    return [shape.decode("utf-8", "surrogatepass") for shape in position], codes


def level(value: str) -> str:
    """What "Lima", "LIMA" and "Lima." share. A long text is not copied."""
    return fold(value).removesuffix(".") if len(value) <= _LONGEST_LEVEL else value


def filled_rows(cells: Floats | Strings) -> Mask:
    return np.asarray(cells.codes != MISSING if isinstance(cells, Strings) else ~np.isnan(cells))


def spell_numbers(numbers: Floats) -> Strings:
    """Numbers as the strings that a file would hold."""
    return Strings.of([_spell_float(number) for number in numbers.tolist()])


def _is_missing(value: str) -> bool:
    return len(value) <= _LONGEST_MARK and value.lower() in _MISSING_MARKS


def _fits_floats(part: pd.Series) -> bool:
    if part.dtype.kind in "iu" and part.count():
        return max(-int(part.min()), int(part.max())) <= _EXACT_INTEGERS
    return bool(part.dtype.kind == "f")


def _spell_float(number: float) -> str:
    return str(number).removesuffix(".0")


def _as_strings(part: pd.Series, first_row: int, origin: Origin) -> list[str]:
    cells: list[Any] = part.tolist()
    if set(map(type, cells)) != {str}:
        for row, missing in enumerate(part.isna().tolist()):
            cells[row] = "" if missing else _as_string(cells[row], first_row + row, origin)
    return cells


def _as_string(cell: object, row: int, origin: Origin) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes) or pd.api.types.is_list_like(cell):
        kind = type(cell).__name__
        raise origin.error(row, f"a cell must be a number, a string, a bool or a date, not {kind}")
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    return _spell_float(cell) if isinstance(cell, float) else str(cell)
