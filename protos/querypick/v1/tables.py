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
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from querypick.v1.table_pb2 import Column, Table

if TYPE_CHECKING:
    import pandas as pd

TEXT_COLUMN = "text"

_FRAMING_BYTES = 4  # protobuf's tag and length, before a string or a message
_PACKED: dict[str, np.dtype[Any]] = {"float32": np.dtype("<f4"), "float64": np.dtype("<f8")}
_PRINTABLE = (numbers.Real, decimal.Decimal, datetime.date, datetime.time, uuid.UUID, PurePath, enum.Enum)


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
    """Slice `obj` into tables of about `chunk_bytes`, at least one. Bad input raises ValueError at once."""
    frame = _as_frame(obj, field)
    names = [str(name) for name in frame.columns]
    _check_names(names, field)
    columns = [_prepare(name, cells, field) for name, (_, cells) in zip(names, frame.items(), strict=True)]
    return (
        Table(columns=[column.message(rows) for column in columns])
        for rows in _row_slices(columns, chunk_bytes)
    )


def decode_table(parts: Sequence[Table], field: str) -> pd.DataFrame:
    """Join the row slices of one table. Raises ValueError where they do not make a rectangle."""
    import pandas as pd

    names = [column.name for column in parts[0].columns] if parts else []
    _check_names(names, field)
    slices = [_read_part(part, names, field) for part in parts]
    joined = {}
    for position, name in enumerate(names):
        cells = _join([cells[position] for cells in slices], name, field)
        categorical = parts[0].columns[position].categorical
        joined[name] = pd.Series(cells, dtype="category" if categorical else cells.dtype, copy=False)
    return pd.DataFrame(joined, copy=False)


@dataclass(frozen=True)
class _Outgoing:
    """A whole column in its wire type: float32, float64, or strings in an object array."""

    name: str
    cells: NDArray[Any]
    cell_bytes: NDArray[np.int64] | int
    categorical: bool

    def message(self, rows: slice) -> Column:
        cells = self.cells[rows]
        values: dict[str, Any] = (
            {"strings": cells.tolist()} if cells.dtype == object else {cells.dtype.name: cells.tobytes()}
        )
        return Column(name=self.name, categorical=self.categorical, **values)


def _holds_texts(items: Any) -> bool:
    return any(isinstance(item, str) for item in items)


def _as_frame(obj: Any, field: str) -> pd.DataFrame:
    import pandas as pd

    if isinstance(obj, pd.DataFrame):
        return obj
    if hasattr(obj, "to_pandas"):
        return pd.DataFrame(obj.to_pandas())
    if isinstance(obj, np.ndarray) and obj.ndim == 2:
        return pd.DataFrame(obj)
    if isinstance(obj, str):
        raise ValueError(f"{field}: got one string; pass a list of texts")
    if not isinstance(obj, list | tuple) and getattr(obj, "ndim", None) != 1:
        raise ValueError(
            f"{field}: expected a pandas data frame or a list of texts, got {type(obj).__name__}"
        )
    return pd.DataFrame({TEXT_COLUMN: pd.Series(list(obj), dtype=object)})


def _check_names(names: list[str], field: str) -> None:
    if not names:
        raise ValueError(f"{field}: the table has no columns")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{field}: {count} columns are named {name[:60]!r}; give each its own name")


def _prepare(name: str, column: pd.Series, field: str) -> _Outgoing:
    categorical = column.dtype.name == "category"
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    packed = _packed_type(column)
    if packed is not None:
        return _Outgoing(name, column.to_numpy(packed, na_value=np.nan), packed.itemsize, categorical)
    strings, sizes = np.full(len(column), "", object), np.full(len(column), _FRAMING_BYTES, np.int64)
    present = np.flatnonzero(column.notna())
    for row, cell in zip(present.tolist(), column.iloc[present].tolist(), strict=True):
        try:
            strings[row] = text = cell if isinstance(cell, str) else _spell(cell)
            sizes[row] += len(text.encode())
        except (TypeError, UnicodeEncodeError) as error:
            problem = error if isinstance(error, TypeError) else "the text is not valid Unicode"
            raise ValueError(f"{field}: row {row}, column {name[:60]!r}: {problem}") from None
    return _Outgoing(name, strings, sizes, categorical)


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


def _read_part(part: Table, names: list[str], field: str) -> list[NDArray[Any]]:
    if [column.name for column in part.columns] != names:
        raise ValueError(f"{field}: every part of a table must have the same columns, in the same order")
    columns = [_read_column(column, field) for column in part.columns]
    for name, cells in zip(names, columns, strict=True):
        if len(cells) != len(columns[0]):
            raise ValueError(
                f"{field}: column {name[:60]!r} has {len(cells)} cells, "
                f"but column {names[0][:60]!r} has {len(columns[0])}"
            )
    return columns


def _read_column(column: Column, field: str) -> NDArray[Any]:
    filled = [(kind, cells) for kind in ("numbers", "strings", *_PACKED) if (cells := getattr(column, kind))]
    if not filled:
        return np.empty(0)
    kind, cells = filled[0]
    if len(filled) > 1:
        raise ValueError(f"{field}: column {column.name[:60]!r} has both {kind} and {filled[1][0]}; fill one")
    if kind not in _PACKED:
        return np.fromiter(cells, np.float64 if kind == "numbers" else object, len(cells))
    if len(cells) % _PACKED[kind].itemsize:
        raise ValueError(
            f"{field}: column {column.name[:60]!r} has {len(cells)} bytes, which ends within a {kind}"
        )
    return np.frombuffer(cells, _PACKED[kind])


def _join(slices: list[NDArray[Any]], name: str, field: str) -> NDArray[Any]:
    slices = [cells for cells in slices if len(cells)] or slices
    if len({cells.dtype == object for cells in slices}) > 1:
        raise ValueError(f"{field}: column {name[:60]!r} has numbers in one part and strings in another")
    return np.concatenate(slices)
