"""One spelling for a cell, whichever program stored it."""

import datetime
import json
import unicodedata
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from querypick.files.limits import check_grid
from querypick.files.strings import (
    Mask,
    as_arrow,
    as_series,
    containing,
    holds,
    is_printable_ascii,
    rewritten,
)

_PADDING = " \t\r\n\x00\x1a\u200b\ufeff\u3000"
_NESTED = (list, dict, np.ndarray)
_NUMBERS = ("integer", "floating", "mixed-integer-float")
_WITHOUT_EXPONENT = (1e-4, 1e10)  # in Arrow and in Python alike


def as_text(column: pd.Series) -> pd.Series:
    """Each cell as trimmed, composed text; a missing cell is the empty string."""
    text = spelled(column)
    if holds(text, "'") or not is_printable_ascii(text):
        text = rewritten(text, containing(text, "[^ -&(-~]"), tidy)
    return as_series(pc.ascii_trim(as_arrow(text), " "), column.index) if holds(text, " ") else text


def spelled(column: pd.Series) -> pd.Series:
    """`spell` for a whole column."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        text = as_arrow(spelled(column.cat.categories.to_series())).take(pa.array(codes, mask=codes < 0))
    else:
        text = _cast(column)
        if text.null_count and (rest := np.asarray(text.is_null()) & column.notna().to_numpy()).any():
            text = pc.replace_with_mask(text, rest, pa.array(map(spell, column[rest].tolist()), text.type))
    return as_series(text.fill_null(""), column.index)


def _cast(column: pd.Series) -> pa.Array:
    """Arrow's text for each cell that it spells as `spell` does, and null for the others."""
    kind = pd.api.types.infer_dtype(column)
    if kind == "string":
        return as_arrow(column)
    if kind in _NUMBERS:
        with suppress(OverflowError):
            numbers = column.to_numpy(np.float64, na_value=np.nan)
            size, (least, most) = np.abs(numbers), _WITHOUT_EXPONENT
            is_plain = ((size >= least) | (size == 0)) & (size < most)
            return pa.array(numbers, mask=~is_plain).cast(pa.large_string())
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
        times = column.to_numpy()
        seconds = times.astype("datetime64[s]")
        text = pa.array(seconds, mask=seconds != times).cast(pa.large_string())
        return pc.replace_substring(text, " 00:00:00", "")
    return pa.nulls(len(column), pa.large_string())


def tidy(text: str) -> str:
    """What `as_text` does, for one cell."""
    text = unicodedata.normalize("NFC", text).replace("\r\n", "\n")
    text = text.replace("\xa0", " ").replace("\u202f", " ").strip(_PADDING)
    # The apostrophe that keeps a spreadsheet program from running a cell is not part of the text.
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text


def spell(value: Any) -> str:
    """A stored value as a person would type it: 1 for 1.0, a date without its midnight."""
    if isinstance(value, str):
        return value
    if isinstance(value, _NESTED):
        return json.dumps(value, ensure_ascii=False, default=jsonable)
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    return str(value)


def jsonable(value: Any) -> Any:
    """The `default` of `json.dumps` for what Parquet and spreadsheets can hold."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else spell(value) or None


def is_stored_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def stored_numbers(column: pd.Series) -> Mask:
    """`is_stored_number` for each cell of an untyped column, asked once for each type."""
    if column.dtype != object:
        return np.zeros(len(column), bool)
    cells = column.tolist()
    kinds = list(map(type, cells))
    is_number = {kind: is_stored_number(cells[kinds.index(kind)]) for kind in set(kinds)}
    return np.fromiter(map(is_number.__getitem__, kinds), bool, len(kinds))


def holds_nested(column: pd.Series) -> bool:
    """Whether any cell is a list, an object or bytes, as JSON and Parquet allow."""
    return column.dtype == object and any(
        issubclass(kind, (*_NESTED, bytes)) for kind in set(map(type, column.tolist()))
    )


def frame_of_objects(path: Path, records: list[dict[str, Any]]) -> pd.DataFrame:
    """A column for each field. Untyped, so that a missing value does not round long ids into floats."""
    fields = set().union(*records)
    check_grid(path, len(records), len(fields), sum(map(len, records)), "give its objects the same fields")
    return pd.DataFrame(records, dtype=object)
