"""A file's cells as they were stored, and where each row lies in the file."""

import difflib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from querypick.files.errors import FileError, listed, quoted

Rows = NDArray[np.intp]


def name_key(name: str) -> str:
    """What is left of a name when letter case and spacing do not count."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").casefold().split())


def nearest(name: str, choices: Sequence[str]) -> str | None:
    """The choice of which `name` is likely a misspelling."""
    by_key = {name_key(choice): choice for choice in choices}
    matches = difflib.get_close_matches(name_key(name), by_key, n=1, cutoff=0.7)
    return by_key[matches[0]] if matches else None


@dataclass(frozen=True, kw_only=True)
class Table:
    path: Path
    cells: pd.DataFrame
    positions: Rows
    """Each data row's place, in `unit`s, as an editor or a spreadsheet program shows it."""
    unit: str
    delimiter: str | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    def place(self, row: int) -> str:
        return f"{self.unit} {self.positions[row]}"

    def where(self, row: int) -> str:
        return f"{self.path}, {self.place(row)}"

    def find(self, name: str) -> str | None:
        """The file's own spelling of a column's name."""
        return next((own for own in self.names if name_key(own) == name_key(name)), None)

    def require(self, name: str, option: str, otherwise: str = "") -> str:
        """Like `find`, but a missing column is an error that suggests the name that was meant."""
        if (own := self.find(name)) is not None:
            return own
        missing = f"{self.path} has no column {quoted(name)} ({option})"
        if (near := nearest(name, self.names)) is not None:
            raise FileError(f"{missing}; did you mean {quoted(near)}?")
        raise FileError(f"{missing}; its columns are {listed(self.names)}{otherwise}")
