"""Other libraries' arrays and frames, known by their methods so that none of them is imported."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_array(value: Any) -> NDArray[Any]:
    """`np.asarray`, also for tensors that have gradients, lie on a GPU or hold floats that numpy lacks."""
    if isinstance(value, np.ndarray) and value.dtype.isbuiltin == 1:  # naming a dtype is slow
        return np.asarray(value)
    if isinstance(value, list | tuple) and _holds_tensors(value):
        return np.array([as_array(entry) for entry in value])
    is_narrow = any(name in str(getattr(value, "dtype", "")) for name in ("bfloat16", "float8"))
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        return np.asarray(value.float() if is_narrow else value)
    return np.asarray(value).astype(np.float32) if is_narrow else np.asarray(value)


def _holds_tensors(entries: Sequence[Any]) -> bool:
    first = entries[0] if entries else None
    return _holds_tensors(first) if isinstance(first, list | tuple) else hasattr(first, "detach")


def column_names(value: Any) -> list[Any] | None:
    """The header of a pandas, polars, Arrow, Dask or Hugging Face table; None for anything else."""
    # Asked of the type, since pandas would answer with a column of that name.
    if hasattr(type(value), "column_names"):
        return list(value.column_names)
    return list(value.columns) if hasattr(value, "columns") else None
