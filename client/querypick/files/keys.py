"""Keys that tie a row of a sheet to a row of its source, such as r17-3f9a0c21be45.

The number is the row, and the rest is a hash of its cells. So a key survives a sorted sheet, a sorted or
extended source and a change of format, and can never put a label on a row with other content.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from hashlib import blake2b

import numpy as np
import pandas as pd

from querypick.files.cells import TEXT, as_text, is_stored_number
from querypick.files.dataset import OWN_PREFIX, Dataset
from querypick.files.errors import FileError, quoted
from querypick.files.table import Rows, Table, name_key

KEY_COLUMN = f"{OWN_PREFIX}key"
_KEY = re.compile(r"r([0-9]{1,12})-([0-9a-f]{12})")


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


def fingerprints(cells: pd.DataFrame) -> list[str]:
    """A hash of each row that ignores the order of columns, empty cells and trailing decimal zeros."""
    parts = []
    for name in sorted(cells.columns, key=name_key):
        text = as_text(cells[name]).str.lower()
        text = text.str.replace(r"^(-?[0-9]+)(?:[.,]0*|[.,]([0-9]*[1-9])0*)?$", r"\1.\2", regex=True)
        parts.append((name_key(name) + "\x1f" + text + "\x1e").where(text != "", "").tolist())
    rows = zip(*parts, strict=True) if parts else [()] * len(cells)
    return [blake2b("".join(row).encode(), digest_size=6).hexdigest() for row in rows]


class RowKeys:
    def __init__(self, dataset: Dataset) -> None:
        self._source = dataset.table
        self._cells = dataset.table.cells[readable_columns(dataset)]

    def of(self, rows: Rows) -> pd.Series:
        hashes = fingerprints(self._cells.iloc[rows])
        keys = [f"r{row}-{digest}" for row, digest in zip(rows, hashes, strict=True)]
        return pd.Series(keys, index=rows, dtype=TEXT)

    def locate(self, sheet: Table, column: str) -> list[int]:
        """The source's row for each row of a sheet."""
        keys = [_parse(sheet, row, key) for row, key in enumerate(as_text(sheet.cells[column]))]
        self._refuse_shuffled(sheet, [digest for _, digest in keys])
        expected = [min(row, len(self._source) - 1) for row, _ in keys]
        found = fingerprints(self._cells.iloc[expected])
        return [
            row if found[at] == digest and row == expected[at] else self._search(sheet.where(at), digest)
            for at, (row, digest) in enumerate(keys)
        ]

    def _refuse_shuffled(self, sheet: Table, digests: Sequence[str]) -> None:
        """Sorting only some of a sheet's columns parts the keys from the rows that were labeled."""
        own = [name for name in map(sheet.find, self._cells.columns) if name is not None]
        keyed = set(digests)
        for row, digest in enumerate(fingerprints(sheet.cells[own])):
            if digest != digests[row] and digest in keyed:
                raise FileError(
                    f"{sheet.where(row)} has the {KEY_COLUMN} of another row, as if only some columns "
                    "were sorted; undo that, and sort whole rows"
                )

    def _search(self, where: str, digest: str) -> int:
        rows = self._rows_by_fingerprint.get(digest, [])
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
        rows = defaultdict(list)
        for row, digest in enumerate(fingerprints(self._cells)):
            rows[digest].append(row)
        return rows


def _parse(sheet: Table, row: int, key: str) -> tuple[int, str]:
    if match := _KEY.fullmatch(key.lower()):
        return int(match[1]), match[2]
    problem = f"{quoted(key)} is not a {KEY_COLUMN}" if key else f"the {KEY_COLUMN} is missing"
    raise FileError(f"{sheet.where(row)}: {problem}; restore it, or delete the row")
