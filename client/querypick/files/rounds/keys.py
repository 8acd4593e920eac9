"""Keys that tie a row of a sheet to a row of its source, such as r17-3f9a0c21be45.

The number is the row, and the rest is a hash of its cells. So a key survives a sorted sheet, a sorted or
extended source and a change of format, and can never put a label on a row with other content.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, partial
from hashlib import blake2b

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from querypick.common.label_cells import fold
from querypick.common.phrases import quoted
from querypick.files.cells import as_text, is_stored_number
from querypick.files.dataset import Dataset
from querypick.files.errors import FileError
from querypick.files.strings import Shapes, as_arrow, as_series, joined, replaced, rewritten
from querypick.files.table import OWN_PREFIX, Rows, Table

KEY_COLUMN = f"{OWN_PREFIX}key"
_KEY = re.compile(r"r([0-9]{1,12})-([0-9a-f]{12})")
_FRACTION = r"-?[0-9]+(?:\.[0-9]+(?:e[-+]?[0-9]+)?|e[-+][0-9]+)"
_AS_PYTHON_WRITES = r"-?(?:[1-9][0-9]*\.[0-9]+|0\.0{0,3}[1-9][0-9]*)"
XLSX_DIGITS = 16
"""The significant digits that most programs write to a workbook. A float may need 17."""
_SURE_DIGITS = 9
"""So far below the 15 that any program keeps that rounding twice all but never gives another result."""


def readable_columns(dataset: Dataset) -> list[str]:
    """The columns that a person labeling would look at: all but the label and vectors of numbers."""
    return [name for name in dataset.content_columns if not _holds_vectors(dataset.table.cells[name])]


def _holds_vectors(column: pd.Series) -> bool:
    first = column.iloc[0]
    return (
        isinstance(first, list | np.ndarray)
        and len(first) > 8
        and is_stored_number(np.ravel(first[:1]).item(0))
    )


def comparable(column: pd.Series, digits: int | None = None) -> pd.Series:
    """Cells without letter case and trailing decimal zeros, and with fractions rounded to `digits`."""
    text = as_text(column).str.lower()
    shapes = Shapes.of(text)
    text = replaced(text, shapes.matching("-?[0-9]+"), lambda cells: joined(cells, "."))
    text = replaced(text, shapes.matching("-?[0-9]+[.,][0-9]*"), _without_trailing_zeros)
    if digits is None:
        return text
    text = text.str.replace("\r", "\n", regex=False)  # as CSV output does
    shapes = Shapes.of(text)
    # Rounding leaves a short fraction as it is.
    is_short = shapes.matching(_AS_PYTHON_WRITES) & shapes.matching(f".{{0,{min(digits, 15) + 1}}}")
    return rewritten(text, shapes.matching(_FRACTION) & ~is_short, partial(_rounded, digits=digits))


def _without_trailing_zeros(numbers: pa.Array) -> pa.Array:
    return pc.ascii_rtrim(pc.replace_substring(numbers, ",", "."), "0")


def _rounded(number: str, digits: int) -> str:
    text = repr(float(f"{float(number):.{digits}g}"))
    return text[:-1] if text.endswith(".0") else text


def fingerprints(cells: pd.DataFrame, digits: int | None = None) -> list[str]:
    """A hash of each row that ignores the order of columns and empty cells. Keys hold it without `digits`."""
    parts = [pa.repeat(pa.scalar("", pa.large_string()), len(cells))]
    for name in sorted(cells.columns, key=lambda name: (fold(name), name)):
        text = as_arrow(comparable(cells[name], digits))
        part, is_empty = [fold(name) + "\x1f", text, "\x1e"], pc.equal(text, "")
        parts += [pc.if_else(is_empty, text, joined(*part))] if is_empty.true_count else part
    return [
        blake2b(row, digest_size=6).hexdigest() for row in joined(*parts).view(pa.large_binary()).to_pylist()
    ]


def edited_rows(sheet: Table, key_column: str, columns: Sequence[str]) -> NDArray[np.bool_]:
    """Which rows of a sheet no longer hold what their key was made from."""
    cells = sheet.cells[[name for name in columns if not _holds_vectors(sheet.cells[name])]]
    keys = as_text(sheet.cells[key_column])
    return np.array(
        [not key.endswith(digest) for key, digest in zip(keys, fingerprints(cells), strict=True)], bool
    )


class RowKeys:
    def __init__(self, dataset: Dataset) -> None:
        self._source, self._label_columns = dataset.table, len(dataset.kind.names)
        self._cells = dataset.table.cells[readable_columns(dataset)]

    def of(self, rows: Rows) -> pd.Series:
        hashes = pa.array(fingerprints(self._cells.iloc[rows]), pa.large_string())
        return as_series(joined("r", pa.array(rows).cast(pa.large_string()), "-", hashes), rows)

    def locate(self, sheet: Table, column: str) -> list[int]:
        """The source's row for each row of a sheet."""
        keys = [_parse(sheet, row, key) for row, key in enumerate(as_text(sheet.cells[column]))]
        names = {own: name for own in self._cells.columns if (name := sheet.find(own)) is not None}
        shown = sheet.cells[list(names.values())]
        exact, rounded = fingerprints(shown), fingerprints(shown, _SURE_DIGITS)
        _refuse_shuffled(sheet, exact, [digest for _, digest in keys])
        expected = self._cells.iloc[[min(row, len(self._source) - 1) for row, _ in keys]]
        found, found_rounded = fingerprints(expected), fingerprints(expected, _SURE_DIGITS)
        # A column that only the sheet has may be all that told its rows from another file's.
        users = sum(not name.startswith(OWN_PREFIX) for name in sheet.names)
        is_whole = len(shown.columns) == users - self._label_columns
        rows = []
        for at, (row, digest) in enumerate(keys):
            in_range = row < len(self._source)
            if in_range and (found[at] == digest or row in self._rows_by_unmended.get(digest, ())):
                rows.append(row)
            elif moved := self._rows_by_fingerprint.get(digest) or self._rows_by_unmended.get(digest):
                rows.append(self._only(sheet.where(at), moved))
            # Saving the source may have cut its floats' last digits. The sheet's own cells then tell.
            elif in_range and found_rounded[at] == rounded[at] and (is_whole or exact[at] == digest):
                rows.append(row)
            else:
                alike = self._rows_by_rounded.get(rounded[at], []) if exact[at] == digest else []
                rows.append(self._only(sheet.where(at), alike))
        _refuse_shuffled(sheet, rounded, fingerprints(self._cells.iloc[rows][list(names)], _SURE_DIGITS))
        return rows

    def _only(self, where: str, rows: Sequence[int]) -> int:
        if len(rows) == 1:
            return rows[0]
        if rows:
            raise FileError(
                f"{where} matches {len(rows)} identical rows of {self._source.path}, whose order has changed "
                "since the sheet was written; restore the order"
            )
        raise FileError(
            f"{where} matches no row of {self._source.path}, which has changed since the sheet was written "
            "or is another file; use the file that the sheet came from, or delete this row of the sheet"
        )

    @cached_property
    def _rows_by_fingerprint(self) -> dict[str, list[int]]:
        return _rows_by(fingerprints(self._cells))

    @cached_property
    def _rows_by_unmended(self) -> dict[str, list[int]]:
        """Stored keys may hash cells as they were read before the readers mended them."""
        unmended = {name: cells for name, cells in self._source.unmended.items() if name in self._cells}
        if not unmended:
            return {}
        return _rows_by(fingerprints(pd.DataFrame(dict(self._cells.items()) | unmended)))

    @cached_property
    def _rows_by_rounded(self) -> dict[str, list[int]]:
        return _rows_by(fingerprints(self._cells, _SURE_DIGITS))


def _rows_by(digests: Sequence[str]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, digest in enumerate(digests):
        rows[digest].append(row)
    return rows


def _refuse_shuffled(sheet: Table, shown: Sequence[str], keyed: Sequence[str]) -> None:
    """Sorting only some of a sheet's columns parts the keys from the rows that were labeled."""
    known = set(keyed)
    for row, digest in enumerate(shown):
        if digest != keyed[row] and digest in known:
            raise FileError(
                f"{sheet.where(row)} has the {KEY_COLUMN} of another row, as if only some columns "
                "were sorted; undo that, and sort whole rows"
            )


def _parse(sheet: Table, row: int, key: str) -> tuple[int, str]:
    if match := _KEY.fullmatch(key.lower()):
        return int(match[1]), match[2]
    problem = f"{quoted(key)} is not a {KEY_COLUMN}" if key else f"the {KEY_COLUMN} is missing"
    raise FileError(f"{sheet.where(row)}: {problem}; restore it, or delete the row")
