"""A data frame into each format, with users' text kept as text."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from querypick.files.cells import jsonable, spell, spelled
from querypick.files.errors import FileError
from querypick.files.strings import (
    Shapes,
    as_arrow,
    as_series,
    containing,
    end_to_end,
    holds,
    joined,
    replaced,
)
from querypick.files.writing.workbook import LabelChoices, Pictures, write_workbook

DELIMITED = (".csv", ".tsv")
SHEET_FORMATS = (".xlsx", *DELIMITED)
TABLE_FORMATS = (*SHEET_FORMATS, ".jsonl", ".parquet")
_SPACES = r"[\t-\r\x1c-\x1f\x85\pZ]*"
_FORMULA = rf"^{_SPACES}[=+\-@]"
_SIGNED_NUMBER = rf"^{_SPACES}[-+][0-9.,' ]*([eE][-+]?[0-9]+)?%?$"
_BLOCK_ROWS = 50_000


def write_csv(stream: TextIO, rows: Iterable[Iterable[object]], delimiter: str = ",") -> None:
    """Rows of one length."""
    _write_rows(stream, pd.DataFrame(map(list, rows), dtype=object), delimiter)


def _write_rows(stream: TextIO, frame: pd.DataFrame, delimiter: str) -> None:
    for block in _blocks(frame):
        lines = joined(*(_csv_cells(column, delimiter) for _, column in block.items()), separator=delimiter)
        if block.shape[1] == 1:  # an empty line would be no row
            lines = pc.if_else(pc.equal(lines, ""), '""', lines)
        stream.write(end_to_end(as_series(joined(lines, "\n"))))


def _csv_cells(column: pd.Series, delimiter: str) -> pa.Array:
    text = spelled(column)
    if holds(text, "\r"):
        text = text.str.replace("\r\n?", "\n", regex=True)
    text = _defused(text)
    if holds(text, special := f'"\n{delimiter}'):
        text = replaced(text, containing(text, f"[{special}]"), _quoted)
    return as_arrow(text)


def _quoted(cells: pa.Array) -> pa.Array:
    return joined('"', pc.replace_substring(cells, '"', '""'), '"')


def _defused(text: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet program would run as a formula."""
    if not holds(text, "=+-@"):
        return text
    shapes = Shapes.of(text)
    is_formula = shapes.containing(_FORMULA) & ~shapes.containing(_SIGNED_NUMBER)
    return replaced(text, is_formula, lambda cells: joined("'", cells))


def write_frame(
    path: Path,
    frame: pd.DataFrame,
    *,
    delimiter: str | None,
    encoding: str,
    choices: LabelChoices | None,
    pictures: Pictures = (),
) -> None:
    """Write `frame` in the format that `path` names."""
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        write_workbook(path, list(frame.columns), list(_rows(frame)), choices, pictures)
    elif suffix == ".parquet":
        import pyarrow.parquet as pq  # slow to import

        pq.write_table(pa.table({name: _arrow(column) for name, column in frame.items()}), path)
    elif suffix == ".jsonl":
        names, encode = list(frame.columns), json.JSONEncoder(ensure_ascii=False, default=jsonable).encode
        with path.open("w", encoding="utf-8", newline="") as stream:
            stream.writelines(encode(dict(zip(names, row, strict=True))) + "\n" for row in _rows(frame))
    else:
        # A source with semicolons comes from a locale whose spreadsheet program expects them.
        _write_delimited(
            path, frame, "\t" if suffix == ".tsv" else ";" if delimiter == ";" else ",", encoding
        )


def _write_delimited(path: Path, frame: pd.DataFrame, delimiter: str, encoding: str) -> None:
    try:
        with path.open("w", encoding=encoding, newline="") as stream:
            write_csv(stream, [frame.columns], delimiter)
            _write_rows(stream, frame, delimiter)
    except UnicodeEncodeError as error:
        raise FileError(
            f"--encoding {encoding} has no {error.object[error.start]!r}; write .xlsx instead"
        ) from error


def _blocks(frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    return (frame.iloc[start : start + _BLOCK_ROWS] for start in range(0, len(frame), _BLOCK_ROWS))


def _rows(frame: pd.DataFrame) -> Iterator[list[Any]]:
    for block in _blocks(frame):
        columns = (
            column.astype(object).to_numpy(na_value=None, copy=True).tolist() for _, column in block.items()
        )
        yield from map(list, zip(*columns, strict=True))


def _arrow(column: pd.Series) -> pa.Array:
    """A Parquet column has one type, so a mix of numbers and text becomes text, as does an empty object."""
    import pyarrow.parquet as pq

    if column.dtype != object:
        return pa.array(column, from_pandas=True)
    values = [None if isinstance(value, str) and not value else value for value in column]
    try:
        array = pa.array(values, from_pandas=True)
        pq.write_table(pa.table({"probe": array[:0]}), pa.BufferOutputStream())
    except (pa.ArrowException, OverflowError):
        return pa.array([spell(value) or None for value in values], pa.string())
    return array
