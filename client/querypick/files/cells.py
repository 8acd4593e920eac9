"""One spelling for a cell, whichever program stored it."""

import datetime
import json
import unicodedata
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from querypick.files.limits import check_grid

TEXT = "string[pyarrow]"
_PADDING = " \t\r\n\x00\x1a\u200b\ufeff\u3000"
_NESTED = (list, dict, np.ndarray)


def as_text(column: pd.Series) -> pd.Series:
    """Each cell as trimmed, composed text; a missing cell is the empty string."""
    if isinstance(column.dtype, pd.StringDtype):
        text = column.astype(TEXT).fillna("")
    else:
        text = pd.Series([spell(value) for value in column.tolist()], index=column.index, dtype=TEXT)
    if text.str.contains(r"[^ -&(-~]").any():
        text = text.map(tidy, na_action="ignore").astype(TEXT)
    return text.str.strip(_PADDING)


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


def holds_nested(column: pd.Series) -> bool:
    """Whether any cell is a list, an object or bytes, as JSON and Parquet allow."""
    return column.dtype == object and any(isinstance(value, (*_NESTED, bytes)) for value in column)


def frame_of_objects(path: Path, records: list[dict[str, Any]]) -> pd.DataFrame:
    """A column for each field. Untyped, so that a missing value does not round long ids into floats."""
    fields = {field for record in records for field in record}
    check_grid(path, len(records), len(fields), sum(map(len, records)), "give its objects the same fields")
    return pd.DataFrame(records, dtype=object)
