"""Data frames and lists of texts, to and from `Table` messages.

Cells travel as they are; the server decides what they mean. pandas is imported on first use.
"""

from __future__ import annotations

import datetime
import decimal
import enum
import numbers
import sys
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from querypick.common.arrays import as_array
from querypick.common.errors import InvalidInput
from querypick.common.images import Shrunk
from querypick.v1.table_pb2 import Column, Table

if TYPE_CHECKING:
    import pandas as pd

TEXT_COLUMN = "text"

_FRAMING_BYTES = 4  # protobuf's tag and length, before a string or a message
_PACKED: dict[str, np.dtype[Any]] = {"float32": np.dtype("<f4"), "float64": np.dtype("<f8")}
_PRINTABLE = (numbers.Real, decimal.Decimal, datetime.date, datetime.time, uuid.UUID, PurePath, enum.Enum)


def as_native(obj: Any) -> Any:
    """A polars, Arrow or Hugging Face table or column as its pandas or Python equivalent."""
    # xarray has `to_pandas` too, but its arrays are matrices.
    if hasattr(type(obj), "to_pandas") and not hasattr(obj, "dims"):
        return obj.to_pandas()
    return list(obj) if isinstance(obj, Sequence) and not isinstance(obj, str | bytes | list | tuple) else obj


def stacked_vectors(obj: Any, field: str) -> NDArray[Any] | None:
    """The matrix that a pandas column of vectors holds, alone or as a frame's only column; else None."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(obj, pandas.DataFrame) and obj.shape[1] == 1:
        obj = obj.iloc[:, 0]
    return _vectors(obj, field) if pandas and isinstance(obj, pandas.Series) else None


def is_raw(obj: object) -> bool:
    """Whether `obj` is a data frame or holds texts, and so travels as a table and not as a matrix."""
    pandas = sys.modules.get("pandas")
    if isinstance(obj, str) or hasattr(obj, "columns"):
        return True
    if isinstance(obj, np.ndarray):
        return obj.dtype.kind in "UT" or (obj.dtype.kind == "O" and _holds_texts(obj.flat))
    if isinstance(obj, list | tuple):
        return _holds_texts(obj)
    if pandas and isinstance(obj, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray):
        return bool(obj.dtype.kind in "OU")
    return False


def encode_table(obj: object, field: str, chunk_bytes: int) -> Iterator[Table]:
    """Slice `obj` into tables of about `chunk_bytes`, at least one. Bad input raises InvalidInput at once."""
    columns = _outgoing(as_native(obj), field)
    return (
        Table(columns=[column.message(rows) for column in columns])
        for rows in _row_slices(columns, chunk_bytes)
    )


def join_parts(
    names: list[str], categorical: Sequence[bool], slices: Sequence[list[NDArray[Any]]], field: str
) -> pd.DataFrame:
    """The table whose row slices `read_part` gave."""
    import pandas as pd

    _check_names(names, field)
    joined = {}
    for position, name in enumerate(names):
        cells = _join([cells[position] for cells in slices], name, field)
        joined[name] = pd.Series(
            cells, dtype="category" if categorical[position] else cells.dtype, copy=False
        )
    return pd.DataFrame(joined, copy=False)


@dataclass(frozen=True)
class _Outgoing:
    """A whole column in its wire type: float32, float64, or strings or images in an array."""

    name: str
    cells: Any
    cell_bytes: NDArray[np.int64] | int
    categorical: bool
    holds_images: bool = False

    def message(self, rows: slice) -> Column:
        cells = self.cells[rows]
        values: dict[str, Any]
        if not isinstance(cells, np.ndarray):
            distinct = cells.combine_chunks().dictionary_encode()  # so that equal cells are one Python string
            strings = distinct.dictionary.to_numpy(zero_copy_only=False)
            values = {"strings": strings.take(distinct.indices.to_numpy()).tolist()}
        elif cells.dtype.kind == "f":
            values = {cells.dtype.name: cells.tobytes()}
        else:
            values = {"images" if self.holds_images else "strings": cells.tolist()}
        return Column(name=self.name, categorical=self.categorical, **values)


def _holds_texts(items: Any) -> bool:
    return any(isinstance(item, str) for item in items)


def _outgoing(obj: Any, field: str) -> list[_Outgoing]:
    is_list = isinstance(obj, list | tuple) or (isinstance(obj, np.ndarray) and obj.ndim == 1)
    if is_list and all(cell is None or isinstance(cell, str) for cell in obj):  # the SDK alone has no pandas
        texts = ((row, cell) for row, cell in enumerate(obj) if cell is not None)
        return [_strings(TEXT_COLUMN, len(obj), texts, field, categorical=False)]
    named = list(_flat_columns(_as_frame(obj, field), field))
    _check_names([name for name, _ in named], field)
    return [_prepare(name, cells, field) for name, cells in named]


def _as_frame(obj: Any, field: str) -> pd.DataFrame:
    import pandas as pd

    if isinstance(obj, pd.DataFrame):
        return obj
    if isinstance(obj, np.ndarray) and obj.ndim == 2:
        return pd.DataFrame(obj)
    if isinstance(obj, str):
        raise InvalidInput(field, "got one string; pass a list of texts")
    if not isinstance(obj, list | tuple) and getattr(obj, "ndim", None) != 1:
        raise InvalidInput(
            field, f"expected a pandas data frame or a list of texts, got {type(obj).__name__}"
        )
    return pd.DataFrame({TEXT_COLUMN: pd.Series(list(obj), dtype=object)})


def _flat_columns(frame: pd.DataFrame, field: str) -> Iterator[tuple[str, pd.Series]]:
    """A column of vectors gives a column of numbers for each position, as `embedding[0]`."""
    import pandas as pd

    for name, cells in frame.items():
        vectors = _vectors(cells, field)
        if vectors is None:
            yield str(name), cells
        else:
            yield from ((f"{name}[{at}]", pd.Series(numbers)) for at, numbers in enumerate(vectors.T))


def _vectors(column: pd.Series, field: str) -> NDArray[Any] | None:
    """A row for each cell, of NaN where it is missing. None unless the first filled cell is a vector."""
    if column.dtype.kind != "O" or column.dtype.name in ("str", "string", "category"):
        return None
    present = np.flatnonzero(column.notna())
    first = _vector(column.iloc[present[0]]) if len(present) else None
    if first is None or not len(first):
        return None
    # Whole numbers in the first cell say nothing of the others.
    dtype = np.float32 if first.dtype in (np.float16, np.float32, np.uint8) else np.float64
    matrix = np.full((len(column), len(first)), np.nan, dtype)
    for row, cell in zip(present.tolist(), column.iloc[present], strict=True):
        if (vector := _vector(cell)) is None or len(vector) != len(first):
            problem = f"is not a vector of {len(first)} numbers, as row {present[0]} is"
            raise InvalidInput(
                field, problem, row=row, column=None if column.name is None else str(column.name)
            )
        matrix[row] = vector
    return matrix


def _vector(cell: Any) -> NDArray[Any] | None:
    if not isinstance(cell, list | tuple) and not getattr(cell, "ndim", 0):
        return None
    try:
        array = as_array(cell)
    except (ValueError, TypeError):
        return None
    return array.ravel() if array.dtype.kind in "biuf" else None


def _check_names(names: list[str], field: str) -> None:
    if not names:
        raise InvalidInput(field, "the table has no columns")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InvalidInput(field, f"{count} columns are named {name[:60]!r}; give each its own name")


def _prepare(name: str, column: pd.Series, field: str) -> _Outgoing:
    categorical = column.dtype.name == "category"
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    packed = _packed_type(column)
    if packed is not None:
        return _Outgoing(name, column.to_numpy(packed, na_value=np.nan), packed.itemsize, categorical)
    if column.dtype.name in ("str", "string") and column.dtype.storage == "pyarrow":
        return _arrow_strings(name, column.fillna("").array)
    present = np.flatnonzero(column.notna())
    if len(present) and isinstance(column.iloc[present[0]], Shrunk):
        files = column.where(column.notna(), b"").to_numpy(object)
        sizes = np.fromiter(map(len, files), np.int64) + _FRAMING_BYTES
        return _Outgoing(name, files, sizes, categorical=False, holds_images=True)
    filled = zip(present.tolist(), column.iloc[present].tolist(), strict=True)
    return _strings(name, len(column), filled, field, categorical)


def _strings(
    name: str, rows: int, filled: Iterable[tuple[int, Any]], field: str, categorical: bool
) -> _Outgoing:
    strings, sizes = np.full(rows, "", object), np.full(rows, _FRAMING_BYTES, np.int64)
    for row, cell in filled:
        try:
            strings[row] = text = cell if isinstance(cell, str) else _spell(cell)
            sizes[row] += len(text.encode())
        except (TypeError, UnicodeEncodeError) as error:
            problem = str(error) if isinstance(error, TypeError) else "the text is not valid Unicode"
            raise InvalidInput(field, problem, row=row, column=name) from None
    return _Outgoing(name, strings, sizes, categorical)


def _arrow_strings(name: str, strings: Any) -> _Outgoing:
    """They become Python strings, which can be four times as large, only a slice at a time."""
    import pyarrow as pa
    import pyarrow.compute as pc

    cells = pa.chunked_array(pa.array(strings))
    sizes = np.asarray(pc.binary_length(cells), np.int64) + _FRAMING_BYTES
    return _Outgoing(name, cells, sizes, categorical=False)


def _packed_type(column: pd.Series) -> np.dtype[Any] | None:
    """The narrowest float that holds the column exactly; None where only strings can."""
    if column.dtype.kind == "f":
        return _PACKED["float32" if getattr(column.dtype, "itemsize", 8) <= 4 else "float64"]
    if column.dtype.kind not in "iu":
        return None
    largest = max(-int(column.min()), int(column.max())) if column.count() else 0
    return _PACKED["float32"] if largest <= 2**24 else _PACKED["float64"] if largest <= 2**53 else None


def _spell(cell: Any) -> str:
    if isinstance(cell, datetime.timedelta):
        return str(cell.total_seconds())
    if hasattr(cell, "start_time"):  # a pandas Period
        return str(cell.start_time)
    if isinstance(cell, (*_PRINTABLE, np.bool_, np.datetime64)) or hasattr(cell, "closed_left"):  # Interval
        return str(cell)
    raise TypeError(f"a cell must be a number, a string, a bool or a date, not {type(cell).__name__}")


def _row_slices(columns: list[_Outgoing], chunk_bytes: int) -> Iterator[slice]:
    rows = len(columns[0].cells)
    header = sum(len(column.name.encode()) + 3 * _FRAMING_BYTES for column in columns)
    # Every slice repeats the names, so however long they are, half of a slice is kept for cells.
    budget = max(chunk_bytes - header, header)
    ends = np.cumsum(np.broadcast_to(sum(column.cell_bytes for column in columns), rows))
    start = 0
    while True:
        sent = int(ends[start - 1]) if start else 0
        stop = max(start + 1, int(np.searchsorted(ends, sent + budget, side="right")))
        yield slice(start, stop)
        if stop >= rows:
            return
        start = stop


def read_part(part: Table, names: list[str], field: str) -> list[NDArray[Any]]:
    """One row slice's cells, a column at a time."""
    if [column.name for column in part.columns] != names:
        raise InvalidInput(field, "every part of a table must have the same columns, in the same order")
    columns = [_read_column(column, field) for column in part.columns]
    for name, cells in zip(names, columns, strict=True):
        if len(cells) != len(columns[0]):
            problem = f"{{place}} has {len(cells)} cells, but column {names[0][:60]!r} has {len(columns[0])}"
            raise InvalidInput(field, problem, column=name)
    return columns


def _read_column(column: Column, field: str) -> NDArray[Any]:
    kinds = ("numbers", "strings", "images", *_PACKED)
    filled = [(kind, cells) for kind in kinds if (cells := getattr(column, kind))]
    if not filled:
        return np.empty(0)
    kind, cells = filled[0]
    if len(filled) > 1:
        raise InvalidInput(
            field, f"{{place}} has both {kind} and {filled[1][0]}; fill one", column=column.name
        )
    if kind == "images":  # a missing cell is the same in every kind of column
        return np.fromiter((file or "" for file in cells), object, len(cells))
    if kind not in _PACKED:
        return np.fromiter(cells, np.float64 if kind == "numbers" else object, len(cells))
    if len(cells) % _PACKED[kind].itemsize:
        raise InvalidInput(
            field, f"{{place}} has {len(cells)} bytes, which ends within a {kind}", column=column.name
        )
    return np.frombuffer(cells, _PACKED[kind])


def _join(slices: list[NDArray[Any]], name: str, field: str) -> NDArray[Any]:
    slices = [cells for cells in slices if len(cells)] or slices
    if len({cells.dtype == object for cells in slices}) > 1:
        raise InvalidInput(field, "{place} has numbers in one part and strings in another", column=name)
    return np.concatenate(slices)
