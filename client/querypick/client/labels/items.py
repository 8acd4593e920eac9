"""A row's tokens, spans or boxes. Only a model's probabilities for them travel."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from querypick.client.labels.classes import ClassLabels
from querypick.client.labels.lists import as_rows, is_gap
from querypick.common.arrays import as_array, column_names
from querypick.common.errors import InvalidInput
from querypick.common.labels import Label

_FIELD = "item_probabilities"


class ItemLabels(ClassLabels):
    """What people marked in the labeled rows is for the caller's model. Here those rows count as covered."""

    def _read(self, labels: Any) -> list[Label]:
        return []

    def name(self, field: str, label: Label) -> str:
        return ascii(label)  # the server says that items have no goal


def flatten_items(value: Any, class_count: int) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """All items x classes, and how many items each row has. `class_count` is 0 if it is not declared."""
    rows = as_rows(_FIELD, value)
    if len(column_names(value) or ()) == 1:
        rows = np.ravel(rows)
    if isinstance(rows, np.ndarray) and rows.ndim == 3 and rows.dtype.kind in "biuf":
        return rows.reshape(len(rows) * rows.shape[1], rows.shape[2]), np.full(len(rows), rows.shape[1])
    with suppress(ValueError, TypeError, RuntimeError):  # arrays that agree need no look at each
        counts = np.fromiter(map(len, rows), np.int64, len(rows))
        items = np.concatenate(rows if counts.all() else [rows[at] for at in np.flatnonzero(counts).tolist()])
        if (
            items.ndim == 2
            and items.size
            and items.dtype.kind in "biuf"
            and class_count in (0, items.shape[1])
        ):
            return items, counts
    arrays = [_row_array(cell, row) for row, cell in enumerate(rows)]
    return _joined(arrays, class_count), np.fromiter(map(len, arrays), np.int64, len(arrays))


def _row_array(cell: Any, row: int) -> NDArray[Any]:
    if is_gap(cell):
        raise InvalidInput(_FIELD, "is missing; give [] for a row that has no items", row=row)
    try:
        array = as_array(cell)
        if array.dtype == object:  # Arrow and pandas hold a list of lists as an array of arrays
            array = np.array(array.tolist(), np.float64)
    except (ValueError, TypeError, RuntimeError):
        problem = "{place} is ragged or not numbers; each of its items needs one probability for each class"
        raise InvalidInput(_FIELD, problem, row=row) from None
    if array.shape == (1, 0):  # as np.atleast_2d makes of []
        return array[:0]
    if array.shape[:1] != (0,) and (array.ndim != 2 or array.dtype.kind not in "biuf"):
        got = f"shape {array.shape}" if array.dtype.kind in "biuf" else "text"
        advice = "; an item with one score is [score, 1 - score]" * (array.ndim == 1 and got != "text")
        raise InvalidInput(
            _FIELD, f"{{place}} must be an array of items x classes, not {got}{advice}", row=row
        )
    return array


def _joined(arrays: Sequence[NDArray[Any]], class_count: int) -> NDArray[Any]:
    filled = {row: array for row, array in enumerate(arrays) if len(array)}
    if not filled:
        return np.empty((0, class_count or max((array.shape[-1] for array in arrays), default=0)), np.float32)
    width = class_count or Counter(array.shape[1] for array in filled.values()).most_common(1)[0][0]
    for row in (row for row, array in filled.items() if array.shape[1] != width):
        others = "`classes` has" if class_count else "the other rows have"
        raise InvalidInput(
            _FIELD, f"{{place}} has {filled[row].shape[1]} classes, but {others} {width}", row=row
        )
    return np.concatenate(list(filled.values()))
