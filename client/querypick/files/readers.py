"""Each format's way into a `Table`."""

import json
from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, time
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from querypick.files.cells import frame_of_objects, spell
from querypick.files.delimited import read_delimited, read_text
from querypick.files.errors import FileError, listed, quoted
from querypick.files.grid import HEAD_ROWS, check_names, choose_header, names_column, table_from_grid
from querypick.files.limits import check_bytes, check_grid, check_parquet, check_workbook
from querypick.files.options import ReadOptions
from querypick.files.table import Table, name_key


def read_table(path: Path, anchor: str | None, options: ReadOptions) -> Table:
    """Read a file by its extension. `anchor` is a column that helps to find the header, if it is there."""
    if not path.is_file():
        raise FileError(f"{path} {'is not a plain file' if path.exists() else 'does not exist'}")
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise FileError(f"{path}: the file's name must end in one of {', '.join(_READERS)}")
    if path.stat().st_size == 0:
        raise FileError(f"{path} is empty")
    check_bytes(path, path.stat().st_size)
    return reader(path, anchor, options)


def _read_json_lines(path: Path, anchor: str | None, options: ReadOptions) -> Table:
    lines = enumerate(read_text(path, options.encoding).split("\n"), start=1)
    records = {number: _record(path, number, line) for number, line in lines if line.strip()}
    cells = frame_of_objects(path, list(records.values()))
    return Table(
        path=path, cells=_named(path, cells), positions=np.array(list(records), np.intp), unit="line"
    )


def _record(path: Path, number: int, line: str) -> dict[str, Any]:
    fix = 'JSON Lines has one whole object on each line, such as {"text": "Hello", "label": null}'
    try:
        record = json.loads(line)
        if "\\ud" in line.lower():
            json.dumps(record, ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        raise FileError(f"{path}, line {number} holds half of a \\u surrogate pair; delete it") from error
    except (ValueError, RecursionError) as error:
        raise FileError(f"{path}, line {number} is not valid JSON; {fix}") from error
    if not isinstance(record, dict):
        raise FileError(f"{path}, line {number} is not a JSON object; {fix}")
    return record


def _read_parquet(path: Path, anchor: str | None, options: ReadOptions) -> Table:
    try:
        check_parquet(path)
        cells = pd.read_parquet(path, dtype_backend="numpy_nullable")
    except (pa.ArrowException, OSError) as error:
        raise FileError(f"{path} cannot be read as Parquet: {str(error).splitlines()[0]}") from error
    # pandas stores an index as columns; one that has a name is the user's data.
    cells = cells.reset_index(drop=not all(cells.index.names) or cells.index.name in cells.columns)
    return Table(path=path, cells=_named(path, cells), positions=np.arange(len(cells)), unit="row")


def _named(path: Path, cells: pd.DataFrame) -> pd.DataFrame:
    names = [str(name).strip() or f"Unnamed: {position}" for position, name in enumerate(cells.columns)]
    check_names(path, names)
    return cells.set_axis(names, axis=1)


def _read_workbook(path: Path, anchor: str | None, options: ReadOptions) -> Table:
    try:
        most_cells = check_workbook(path)
        with CalamineWorkbook.from_path(path) as workbook:
            names = _worksheets(path, workbook, options.worksheet)
            grids = {name: _read_worksheet(path, workbook, name, most_cells) for name in names}
    except (CalamineError, BadZipFile) as error:
        fix = "save it again as .xlsx, without a password"
        if "Cell limit" in str(error):
            fix = "delete any stray cell far from the table"
        raise FileError(f"{path} cannot be read as a workbook ({error}); {fix}") from error
    grids = {name: grid for name, grid in grids.items() if not grid.empty}
    name = _choose_worksheet(path, grids, anchor)
    grid = grids[name]
    head = _head(grid, HEAD_ROWS + (options.header_row or 0))
    first = choose_header(path, head, range(1, len(head) + 1), anchor, options.header_row) + 1
    positions = np.arange(first, len(grid)) + 1
    table = table_from_grid(path, head[:first], grid.iloc[first:], positions, unit="sheet row")
    if len(grids) == 1:
        return table
    return replace(table, notes=(f"read the worksheet {quoted(name)}", *table.notes))


def _read_worksheet(path: Path, workbook: CalamineWorkbook, name: str, most_cells: int) -> pd.DataFrame:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    last_row, last_column = sheet.end or (0, 0)
    fix = f"delete any stray cell in the last row or column of {quoted(name)}"
    check_grid(path, last_row + 1, last_column + 1, most_cells, fix)
    rows = sheet.to_python(skip_empty_area=False)
    return pd.DataFrame([list(map(_typed, row)) for row in rows], dtype=object)


def _typed(value: object) -> object:
    """A workbook stores 7 as 7.0, and gives a day and a moment different types."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return datetime.combine(value, time.min) if type(value) is date else value


def _worksheets(path: Path, workbook: CalamineWorkbook, wanted: str | None) -> list[str]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    if matches := [name for name in names if name_key(name) == name_key(wanted)]:
        return matches
    raise FileError(f"{path} has no worksheet {quoted(wanted)}; it has {listed(names)}")


def _choose_worksheet(path: Path, grids: dict[str, pd.DataFrame], anchor: str | None) -> str:
    if not grids:
        raise FileError(f"{path} is empty")
    anchored = [
        name
        for name, grid in grids.items()
        if any(names_column(row, anchor) for row in _head(grid, HEAD_ROWS))
    ]
    names = anchored or list(grids)
    if len(names) > 1:
        raise FileError(f"{path} has the worksheets {listed(names)}; choose one with --worksheet")
    return names[0]


def _head(grid: pd.DataFrame, rows: int) -> list[list[str]]:
    return [[spell(value) for value in row] for row in grid.head(rows).to_numpy()]


_READERS: dict[str, Callable[[Path, str | None, ReadOptions], Table]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    ".parquet": _read_parquet,
    ".xlsx": _read_workbook,
}
