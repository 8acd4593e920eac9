"""Sequences, arrays, tensors and other libraries' columns, read by position."""

import numbers
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from querypick.common.arrays import as_array, column_names
from querypick.common.errors import InvalidInput
from querypick.v1.tables import as_native


def as_rows(field: str, values: Any) -> list[Any] | NDArray[Any]:
    """An array for what is one already, and otherwise a list."""
    is_iterable = isinstance(values, Iterable) or hasattr(values, "__array__")
    if isinstance(values, str | bytes | Set | Mapping | np.generic) or not is_iterable:
        raise InvalidInput(field, f"must be a list or an array, not {type(values).__name__}")
    if hasattr(values, "tocsr"):
        raise InvalidInput(field, 'is a sparse matrix; give a list, or for tags pass task="multilabel"')
    if not hasattr(values, "__array__") and column_names(values) is not None:
        values = as_native(values)  # a Hugging Face table, whose rows would be dicts
    if not hasattr(values, "__array__"):
        return list(values)
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return list(values.tolist())  # with None for a masked cell
    return _array(field, values)


def as_list(field: str, values: Any) -> list[Any]:
    """The entries, as Python objects."""
    entries = _column(field, values)
    return entries if isinstance(entries, list) else list(entries.tolist())


def as_numbers(field: str, values: Any) -> NDArray[np.float64]:
    """The entries, with NaN for a gap."""
    entries = _column(field, values)
    if isinstance(entries, np.ndarray):
        if entries.ndim == 1 and entries.dtype.kind in "biuf":
            return entries.astype(np.float64, copy=False)
        entries = list(entries) if entries.dtype.kind in "mM" else entries.tolist()  # which may give ints
    if set(map(type, entries)) <= {float, int}:
        with suppress(OverflowError):
            return np.array(entries, np.float64)
    return np.array([as_number(field, entry, row) for row, entry in enumerate(entries)], np.float64)


def as_number(field: str, entry: Any, row: int, column: int | str | None = None) -> float:
    """One cell, with NaN for a gap."""
    is_time = isinstance(entry, np.timedelta64 | np.datetime64)
    if getattr(entry, "shape", None) in ((), (1,)) and not is_time:
        entry = entry.item()
    if isinstance(entry, numbers.Real | Decimal) and not is_time:
        with suppress(OverflowError):
            return float(entry)
    if is_gap(entry):
        return np.nan
    raise InvalidInput(field, "{value} is not a number", row=row, column=column, value=f"{entry!r:.60}")


def is_gap(entry: Any) -> bool:
    """Whether this is how a list, numpy or pandas marks a missing entry."""
    is_nan = isinstance(entry, float | np.floating) and entry != entry
    return bool(is_nan) or entry is None or type(entry).__name__ == "NAType"


def valid_text(field: str, text: str) -> str:
    """Refuse a string that has no UTF-8 form, such as one with a lone surrogate."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InvalidInput(field, f"{text!r:.80} is not valid Unicode") from None
    return text


def _column(field: str, values: Any) -> list[Any] | NDArray[Any]:
    entries = as_rows(field, values)
    if isinstance(entries, list):
        if not entries or not hasattr(entries[0], "detach"):
            return entries
        entries = _array(field, entries)
    return entries[:, 0] if entries.shape[1:] == (1,) else entries


def _array(field: str, values: Any) -> NDArray[Any]:
    try:
        array = as_array(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InvalidInput(field, f"cannot be read as an array: {error}") from None
    if not array.ndim:
        raise InvalidInput(field, "must be a list or an array, not a single value")
    return array
