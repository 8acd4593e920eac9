"""Delimited text, split into records and cells a block at a time.

The dialect is the `csv` module's with `skipinitialspace` and `strict`. Arrow's reader cannot stand in: it
passes over stray quotes, takes a quote after a space for text, and does not know a record's line.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from querypick.files.errors import FileError
from querypick.files.strings import Mask, as_arrow, as_series, cut, replaced
from querypick.files.table import Rows

MAX_CELL_CHARACTERS = 10_000_000
_NEWLINE, _SPACE, _QUOTE = b'\n "'
_STAND_IN = b"\xff"  # for a delimiter of several bytes; UTF-8 never has it
_TOO_LONG = f"a cell is over {MAX_CELL_CHARACTERS:,} characters"
_STRAY_QUOTE = (
    "a cell starts with a quote but does not end with one; put the whole cell in quotes and double those "
    "inside it, or pass --no-quotes if quotes are plain text in this file"
)
_Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Records:
    cells: pa.Array
    firsts: Rows
    """Where in `cells` each record starts."""
    widths: Rows
    lines: Rows
    """The line on which each starts."""
    fault: FileError | None = None
    """Why the text cannot be read past these records."""

    def only(self, chosen: Mask | slice) -> "Records":
        return replace(self, firsts=self.firsts[chosen], widths=self.widths[chosen], lines=self.lines[chosen])

    def row(self, at: int) -> list[str]:
        return list(self.cells.slice(self.firsts[at], self.widths[at]).to_pylist())


class Splitter:
    def __init__(self, path: Path, text: str, delimiter: str, *, quotes: bool) -> None:
        self._path, self._quotes, self._delimiter = path, quotes, delimiter.encode(errors="surrogatepass")
        self._mark = self._delimiter if len(self._delimiter) == 1 else _STAND_IN
        self._data = text.encode() + b"\n"
        if self._mark != self._delimiter:
            self._data = self._data.replace(self._delimiter, self._mark)

    def blocks(self, block_bytes: int) -> Iterator[Records]:
        start, line, size = 0, 1, block_bytes
        while start < len(self._data):
            stop = self._data.find(b"\n", start + size) + 1 or len(self._data)
            data = np.frombuffer(self._data, np.uint8, stop - start, start)
            records, used = self._split(data, line, is_last=stop == len(self._data))
            yield records
            if records.fault:
                return
            line += self._data.count(b"\n", start, start + used)
            start, size = start + used, block_bytes if used else 2 * size

    def _split(self, data: _Bytes, line: int, *, is_last: bool) -> tuple[Records, int]:
        """The whole records in some lines, and the bytes that they take."""
        mark = ord(self._mark)
        is_newline = data == _NEWLINE
        separates = data == mark
        if mark == _SPACE:
            separates &= ~np.roll(separates | is_newline, 1)
        separates |= is_newline
        inside, stray = _quoted(data, mark) if self._quotes else (np.zeros(len(data), bool), None)
        if stray is None and is_last and inside[-1]:
            stray = len(data) - 1
        separates &= ~inside
        # A cell that is cut off here may be too long already.
        end = len(data) - 1 if stray is None else stray
        is_whole, separates[end] = stray is None and not inside[-1], True
        ends = np.flatnonzero(separates[: end + 1])
        cells = self._cells(data[~separates], np.append(0, ends - np.arange(len(ends))))
        closes = is_newline[ends]
        closes[-1] = is_whole
        bounds = np.append(0, np.flatnonzero(closes) + 1)
        starts = np.append(0, ends[closes] + 1)
        lines = line + np.searchsorted(np.flatnonzero(is_newline), starts)
        widths = np.where(np.diff(starts) == 1, 0, np.diff(bounds))
        records = Records(cells, bounds[:-1], widths, lines[:-1])
        count, problem = len(widths), None if stray is None else _STRAY_QUOTE
        lengths = np.asarray(pc.utf8_length(cells)) if len(data) > MAX_CELL_CHARACTERS else 0
        if len(long := np.flatnonzero(lengths > MAX_CELL_CHARACTERS)):
            count, problem = int(np.searchsorted(bounds, long[0], "right")) - 1, _TOO_LONG
        if problem:
            fault = FileError(f"{self._path}, line {lines[count]}: {problem}")
            records = replace(records.only(slice(count)), fault=fault)
        return records, int(starts[-1])

    def _cells(self, data: _Bytes, offsets: Rows) -> pa.Array:
        cells = cut(data, offsets.astype(np.int64, copy=False))
        if self._mark != self._delimiter:
            cells = pc.replace_substring(cells.view(pa.large_binary()), self._mark, self._delimiter)
            cells = cells.view(pa.large_string())
        if _SPACE in data:
            cells = pc.ascii_ltrim(cells, " ")
        if self._quotes and _QUOTE in data:
            cells = as_arrow(replaced(as_series(cells), np.asarray(pc.starts_with(cells, '"')), _unquoted))
        return cells


def _unquoted(cells: pa.Array) -> pa.Array:
    inner = pc.binary_slice(cells.view(pa.large_binary()), 1, -1)
    return pc.replace_substring(inner, '""', '"').view(pa.large_string())


def _quoted(data: _Bytes, mark: int) -> tuple[Mask, int | None]:
    """Which bytes lie within quotes, and the first that follows a closing quote but does not end its cell.

    An even run of quotes changes nothing. An odd run where a cell could start opens or closes one. Any other
    odd run closes a cell or is plain text, and either way what follows it is outside.
    """
    starts, stops = _runs(data == _QUOTE)
    if not len(starts):
        return np.zeros(len(data), bool), None
    before = starts - 1  # the last byte is a newline, so -1 serves for the first
    if mark != _SPACE and (spaced := data[before] == _SPACE).any():
        spaces, _ = _runs(data == _SPACE)
        before[spaced] = spaces[np.searchsorted(spaces, before[spaced], "right") - 1] - 1
    may_open = (data[before] == mark) | (data[before] == _NEWLINE)
    is_odd = (stops - starts) % 2 == 1
    toggles = np.cumsum(is_odd & may_open)
    is_open = (toggles - np.maximum.accumulate(np.where(is_odd & ~may_open, toggles, 0))) % 2 == 1
    was_open = np.append(False, is_open)
    closed = stops[(was_open[:-1] | may_open) & ~is_open]
    strays = closed[(data[closed] != mark) & (data[closed] != _NEWLINE)]
    inside = np.repeat(was_open, np.diff(stops, prepend=0, append=len(data)))
    return inside, int(strays[0]) if len(strays) else None


def _runs(mask: Mask) -> tuple[Rows, Rows]:
    """Where each run of True starts and stops."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]
