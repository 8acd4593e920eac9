"""A table's Arrow columns as the pandas frames that `features` reads."""

import zlib
from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from querypick.features.limits import TEXT_CHARACTERS_READ


def as_frame(cells: Any) -> pd.DataFrame:
    return pd.DataFrame({name: _series(cells[name]) for name in cells.column_names})


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """A column that is categorical in any of them stays so."""
    categorical = {name for frame in frames for name, kind in frame.dtypes.items() if kind == "category"}
    return pd.concat(frames, ignore_index=True).astype(dict.fromkeys(categorical, "category"))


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
