"""CSV and TSV: which separator a file has, and whether its rows fit its header."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from querypick.common.phrases import counted
from querypick.files.cells import as_text, tidy
from querypick.files.errors import FileError
from querypick.files.limits import check_columns, check_grid
from querypick.files.reading.grid import table_from_grid
from querypick.files.reading.header import HEAD_ROWS, names_column, separator_within_cells, split_head
from querypick.files.reading.splitting import MAX_CELL_CHARACTERS, Records, Splitter
from querypick.files.reading.text import format_of
from querypick.files.strings import as_series
from querypick.files.table import ReadOptions, Rows, Table

_HEAD_BYTES, _BLOCK_BYTES = 2**15, 2**20
_BLOCK_ROWS = 256  # at least, so that a wide table is not cut into slivers
_SAMPLE_CHARACTERS = 1_000_000
_FEWEST_FOR_A_HABIT = 3


def read_delimited(path: Path, text: str, anchor: str | None, options: ReadOptions) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    delimiter = options.delimiter or _find_delimiter(path, text[:_SAMPLE_CHARACTERS], anchor)
    splitter = Splitter(path, text, delimiter, quotes=options.quotes)
    lines, rows = _head(splitter, HEAD_ROWS + (options.header_row or 0))
    if options.delimiter is None and (inner := separator_within_cells(rows, delimiter)):
        raise FileError(
            f"{path} has each row wrapped in one pair of quotes, so its {inner!r} separates nothing; "
            "remove those quotes, or pass --delimiter tab if each line is one cell"
        )
    top, start = split_head(path, rows, lines, anchor, options)
    header_line = lines[start - 1] if start else None
    body = _Body(path, delimiter, header_line, top[-1], ends_with_label=names_column(top[-1][-1:], anchor))
    cells, positions = body.gather(splitter.blocks(max(_BLOCK_BYTES, 8 * _BLOCK_ROWS * len(top[-1]))))
    return table_from_grid(path, top, cells, positions, unit="line", delimiter=delimiter)


def _find_delimiter(path: Path, sample: str, anchor: str | None) -> str:
    """The separator that sets the anchor column apart, or else splits most rows evenly."""

    def fit(delimiter: str) -> tuple[bool, float]:
        rows = _first_rows(sample, delimiter, skip_spaces=True)
        widths = Counter(len(row) for row in rows if len(row) > 1 and delimiter not in punctuation)
        even = max(widths.values()) / len(rows) if widths else 0.0
        return any(len(row) > 1 and names_column(row, anchor) for row in rows), even if even > 0.5 else 0.0

    punctuation = [mark for mark in ";,|" if _is_punctuation(sample, mark)]
    # Ties go to the earlier one: commas also occur in text and numbers, tabs and semicolons seldom do.
    best = max("\t;,|" + " " * (format_of(path) == ".data"), key=fit)
    if fit(best) > (False, 0.0):
        return best
    return "\t" if format_of(path) in (".tsv", ".tab") or "," in punctuation else ","


def _first_rows(sample: str, delimiter: str, *, skip_spaces: bool) -> list[list[str]]:
    reader = csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=skip_spaces)
    return [row for row in islice(reader, HEAD_ROWS) if "".join(row).strip()]


def _is_punctuation(sample: str, mark: str) -> bool:
    """Whether this is one column of sentences: its name lacks the mark, and elsewhere a space follows it."""
    rows = _first_rows(sample, mark, skip_spaces=False)
    spaced = [cell.startswith(" ") for row in rows for cell in row[1:]]
    return bool(spaced) and len(rows[0]) == 1 and sum(spaced) >= 0.8 * len(spaced)


def _head(splitter: Splitter, count: int) -> tuple[list[int], list[list[str]]]:
    """The first records' lines and cells."""
    lines: list[int] = []
    rows: list[list[str]] = []
    for records in splitter.blocks(_HEAD_BYTES):
        lines += records.lines[: count - len(rows)].tolist()
        rows += map(records.row, range(len(lines) - len(rows)))
        if len(rows) == count:
            break
        if records.fault:
            raise records.fault
    return lines, rows


def _reach(records: Records, width: int) -> Rows:
    """How many cells each record has, not counting empty last ones where it has other than `width`."""
    is_odd = records.widths != width
    widths = records.widths[is_odd]
    owners = np.repeat(np.arange(len(widths)), widths)
    columns = np.arange(len(owners)) - (np.cumsum(widths) - widths)[owners]
    cells = as_series(records.cells.take(records.firsts[is_odd][owners] + columns))
    filled = (as_text(cells) != "").to_numpy(bool)
    reach = np.where(is_odd, 0, width)
    np.maximum.at(reach, np.flatnonzero(is_odd)[owners[filled]], columns[filled] + 1)
    return reach


def _columns(records: Records, width: int) -> list[pa.Array]:
    """Records padded or trimmed to one width."""
    rows, columns = len(records.firsts), np.arange(width)[:, None]
    places = pa.array((records.firsts + columns).ravel(), mask=(columns >= records.widths).ravel())
    cells = records.cells.take(places).fill_null("")
    return [cells.slice(at * rows, rows) for at in range(width)]


@dataclass
class _Body:
    """Gathers the rows below the header, and refuses those that do not fit it."""

    path: Path
    delimiter: str
    header_line: int | None
    names: Sequence[str]
    ends_with_label: bool
    without_label: list[int] = field(default_factory=list)

    def gather(self, blocks: Iterable[Records]) -> tuple[pd.DataFrame, Rows]:
        """The cells, and each row's line."""
        width = len(self.names)
        check_columns(self.path, width)
        parts, lines, rows, cells = [], [], 0, 0
        for block in blocks:
            if block.fault:
                raise block.fault
            records = block.only(block.lines > (self.header_line or 0))
            reach = _reach(records, width)
            records, reach = records.only(reach > 0), reach[reach > 0]
            rows, cells = rows + len(reach), cells + int(records.widths.sum())
            check_grid(self.path, rows, width, cells, "delete the header's empty cells")
            self._check_fit(records, reach)
            parts.append(_columns(records, width))
            lines.append(records.lines)
        # Programs that drop the separator of an empty last cell do so throughout; a rare short row is a slip.
        if 0 < len(self.without_label) < _FEWEST_FOR_A_HABIT:
            raise self._ragged(self.without_label[0], width - 1)
        columns = (as_series(pa.concat_arrays(column)) for column in zip(*parts, strict=True))
        return pd.DataFrame(dict(enumerate(columns)), copy=False), np.concatenate(lines)

    def _check_fit(self, records: Records, reach: Rows) -> None:
        """A row may differ from the header only by separators that hold nothing."""
        width, widths = len(self.names), records.widths
        named = max((at + 1 for at, name in enumerate(self.names) if tidy(name)), default=0)
        lacks_label = (widths == width - 1) & self.ends_with_label
        self.without_label += records.lines[lacks_label][:_FEWEST_FOR_A_HABIT].tolist()
        if len(ragged := np.flatnonzero((reach > width) | ((widths < named) & ~lacks_label))):
            raise self._ragged(int(records.lines[ragged[0]]), int(widths[ragged[0]]))

    def _ragged(self, line: int, cells: int) -> FileError:
        if cells < len(self.names):
            fix = f"keep the {self.delimiter!r} of every empty cell, also at the end of the line"
        else:
            fix = f"put quotes around any cell that holds {self.delimiter!r}"
            fix += ", or pass --delimiter tab if each line is one cell" * (len(self.names) == 1)
        if self.header_line is None:
            others = f"other lines have {len(self.names)}"
            return FileError(f"{self.path}, line {line} has {counted(cells, 'cell')}, but {others}; {fix}")
        fix += ", or pass --header-row if that is not the header" * (self.header_line > 1)
        return FileError(
            f"{self.path}, line {line} has {counted(cells, 'cell')}, but the header in line "
            f"{self.header_line} has {len(self.names)}; {fix}"
        )
