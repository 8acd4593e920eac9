"""A table's Arrow columns as the pandas frames that `features` reads."""

import re
import zlib
from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from querypick.common.errors import InvalidInput
from querypick.features.limits import TEXT_CHARACTERS_READ

_PRINTED_VECTOR = re.compile(r"\[\s*(?:(?:np\.float\d+\()?-?\d+\.\d*(?:e[-+]?\d+)?\)?[,\s]+){2}")


def as_frame(cells: Any) -> pd.DataFrame:
    return pd.DataFrame({name: _series(cells[name]) for name in cells.column_names})


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """A column that is categorical in any of them stays so."""
    categorical = {name for frame in frames for name, kind in frame.dtypes.items() if kind == "category"}
    return pd.concat(frames, ignore_index=True).astype(dict.fromkeys(categorical, "category"))


def refuse_printed_vectors(frame: pd.DataFrame, typed: Collection[str]) -> None:
    """Dask turns a column of lists into strings unless told not to, and those would pass for texts."""
    for name, cells in frame.head(10).items():
        if name not in typed and all(_PRINTED_VECTOR.match(str(cell)) for cell in cells):
            advice = "store them as lists, and for a Dask frame set dataframe.convert-string to False"
            raise InvalidInput("pool", "{place} holds embeddings as strings; " + advice, column=str(name))


def _series(cells: Any) -> pd.Series:
    kind, types = cells.type, pa.types
    if types.is_dictionary(kind):
        return _series(cells.cast(kind.value_type)).astype("category")
    if types.is_timestamp(kind) or types.is_date(kind) or types.is_string_view(kind):
        return _series(cells.cast(pa.large_string()))
    if types.is_string(kind) or types.is_large_string(kind):
        if (pc.max(pc.binary_length(cells)).as_py() or 0) <= TEXT_CHARACTERS_READ:
            return pd.Series(pc.fill_null(cells, "").to_numpy(), dtype=object)
        return pd.Series([_shortened(cell.as_py() or "") for cell in cells], dtype=object)
    if types.is_decimal(kind):
        cells = cells.cast(pa.large_string()).cast(pa.float64())  # a direct cast is not the nearest float
    return cells.to_pandas(integer_object_nulls=True)


def _shortened(text: str) -> str:
    """The part that is read, and a checksum that keeps different texts different."""
    text = text.strip()
    if len(text) <= TEXT_CHARACTERS_READ:
        return text
    return f"{text[:TEXT_CHARACTERS_READ]} {zlib.crc32(text.encode()):x}"
