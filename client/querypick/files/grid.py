"""Finding the table in a grid of cells: its header, its columns and its data rows."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from querypick.files.cells import as_text, spell, tidy
from querypick.files.errors import FileError, counted, quoted
from querypick.files.table import Rows, Table, name_key

HEAD_ROWS = 60
"""How far down the header is looked for."""
_SENTENCE_WORDS = 3
UNNAMED = re.compile(r"Unnamed: \d+")
_NUMBER = re.compile(r"[-+]?[\d.,' \xa0]*\d")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def names_column(row: Sequence[str], name: str | None) -> bool:
    return name is not None and name_key(name) in map(name_key, row)


def find_header(head: Sequence[Sequence[str]], anchor: str | None) -> int:
    """The position of the header among a file's first rows, of which at least one is not blank.

    Titles and export details fill fewer cells than the table does. Of the rows that are wide enough,
    the one that names the `anchor` column wins, and otherwise the first.
    """
    filled = [sum(bool(tidy(cell)) for cell in row) for row in head]
    widths = sorted(count for count in filled if count)
    # The second widest, so that one ragged row does not set the standard.
    full = widths[-2] if len(widths) > 2 else widths[0]
    for position, row in enumerate(head):
        if 2 * filled[position] > full and names_column(row, anchor):
            return position
    if widths[len(widths) // 2] == 1:
        full = 1  # one column of text, in which some lines hold a separator
    # Data frames are saved with an index column that has no name.
    return next(
        position
        for position, row in enumerate(head)
        if filled[position] and filled[position] + (not tidy(row[0])) >= 0.75 * full
    )


def choose_header(
    path: Path, head: Sequence[Sequence[str]], positions: Sequence[int], anchor: str | None, given: int | None
) -> int:
    if given is not None:
        if given not in positions or not any(map(tidy, head[positions.index(given)])):
            raise FileError(f"{path} has no column names at --header-row {given}")
        return positions.index(given)
    if not any(tidy(cell) for row in head for cell in row):
        raise FileError(f"{path} is empty")
    header = find_header(head, anchor)
    if all(_NUMBER.fullmatch(tidy(cell)) for cell in head[header] if tidy(cell)):
        raise FileError(
            f"{path} starts with numbers where column names belong; add a header row, "
            f"or pass --header-row {positions[header]} if these are the names"
        )
    return header


def check_names(path: Path, names: Sequence[str]) -> None:
    seen: dict[str, int] = {}
    for position, name in enumerate(names, start=1):
        first = seen.setdefault(name_key(name), position)
        if first != position:
            raise FileError(
                f"{path}: columns {first} and {position} are both named {quoted(name)}; rename one of them"
            )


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
    if len(rows) > 1 and _is_total(body.iloc[rows[-1]]):
        notes.append(f"left out the totals in {unit} {positions[rows[-1]]}")
        rows = rows[:-1]
    cells = body.set_axis(own_names, axis=1).iloc[rows, columns].reset_index(drop=True)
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


def _is_total(row: pd.Series) -> bool:
    first, *rest = [text for value in row.tolist() if (text := spell(value).strip())]
    return bool(_TOTAL.fullmatch(first) and rest and all(_NUMBER.fullmatch(text) for text in rest))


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
