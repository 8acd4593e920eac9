"""The table in a grid of cells: its columns and its data rows."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from querypick.common.phrases import counted, quoted
from querypick.files.cells import as_text, spell, tidy
from querypick.files.errors import FileError
from querypick.files.reading.header import NUMBER
from querypick.files.table import UNNAMED, Rows, Table

_SENTENCE_WORDS = 3
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def check_names(path: Path, names: Sequence[str]) -> None:
    seen: dict[str, int] = {}
    for position, name in enumerate(names, start=1):
        first = seen.setdefault(name, position)
        if first != position:
            raise FileError(
                f"{path}: columns {first} and {position} are both named {quoted(name)}; rename one of them"
            )


def named(path: Path, cells: pd.DataFrame) -> pd.DataFrame:
    """For formats that store their columns' names."""
    names = [str(name).strip() or f"Unnamed: {position}" for position, name in enumerate(cells.columns)]
    check_names(path, names)
    return cells.set_axis(names, axis=1)


def table_from_grid(
    path: Path,
    head: Sequence[Sequence[str]],
    body: pd.DataFrame,
    positions: Rows,
    *,
    unit: str,
    delimiter: str | None = None,
) -> Table:
    """Build a table from the rows down to the header (`head`) and those below it (`body`)."""
    names = [tidy(cell) for cell in head[-1]]
    filled = np.array([(as_text(body[column]) != "").to_numpy(bool) for column in body.columns])
    own_names = [name or f"Unnamed: {position}" for position, name in enumerate(names)]
    check_names(path, own_names)
    columns = filled.any(axis=1) | np.array([bool(name) for name in names])
    rows = np.flatnonzero(filled.any(axis=0))
    notes = _note_above(head[:-1], names)
    if len(names) == 1 and len(names[0].split()) >= _SENTENCE_WORDS:
        notes.append(f"took {quoted(names[0])} for the header; if it is a sample, put a name above it")
    if len(rows) > 1 and len(names) > 1 and _is_rule(body.iloc[rows[0]]):
        notes.append(f"left out the dashes in {unit} {positions[rows[0]]}")
        rows = rows[1:]
    if len(rows) > 1 and _is_total(body.iloc[rows[-1]]):
        notes.append(f"left out the totals in {unit} {positions[rows[-1]]}")
        rows = rows[:-1]
    is_unbroken = len(rows) and rows[-1] - rows[0] < len(rows)  # a slice then spares a copy
    kept = body.set_axis(own_names, axis=1).iloc[slice(rows[0], rows[-1] + 1) if is_unbroken else rows]
    cells = kept.loc[:, columns].reset_index(drop=True)
    table = Table(
        path=path, cells=cells, positions=positions[rows], unit=unit, delimiter=delimiter, notes=tuple(notes)
    )
    _refuse_repeated_header(table)
    return table


def _note_above(above: Sequence[Sequence[str]], names: Sequence[str]) -> list[str]:
    skipped = sum(any(tidy(cell) for cell in row) for row in above)
    first = next(name for name in names if name)
    note = f"skipped {counted(skipped, 'row')} above the header, which starts with {quoted(first)}"
    return [note] if skipped else []


def _is_rule(row: pd.Series) -> bool:
    """A line drawn below the header, or a row of units in a table that has none."""
    return not any(spell(value).strip(" -") for value in row.tolist())


def _is_total(row: pd.Series) -> bool:
    first, *rest = [text for value in row.tolist() if (text := spell(value).strip())]
    return bool(_TOTAL.fullmatch(first) and rest and all(NUMBER.fullmatch(text) for text in rest))


def _refuse_repeated_header(table: Table) -> None:
    """Files joined end to end repeat their header, which would become a sample and a class."""
    names = [name for name in table.names if not UNNAMED.fullmatch(name)]
    if len(names) < 2:
        return
    suspects = table.cells
    for name in names:
        suspects = suspects[as_text(suspects[name]) == name]
        if suspects.empty:
            return
    raise FileError(f"{table.where(suspects.index[0])} repeats the header; delete that row")
