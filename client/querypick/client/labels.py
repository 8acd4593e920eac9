"""Labels as the caller has them, and the names that stand for them on the wire."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from querypick.v1.errors import invalid
from querypick.v1.labels import REAL_VALUED, refuse_measurements

Label = str | int | bool

_MULTI_LABEL = "multi-label targets are not supported: give one class for each row"


class Classes:
    """The classes in the order of the probabilities' columns: as given, or sorted as scikit-learn does."""

    def __init__(self, labels: Any, classes: Any) -> None:
        self._labels = [] if labels is None else _read_labels("labels", labels)
        self.values = _sorted_classes(self._labels) if classes is None else _read_labels("classes", classes)
        self.names = [
            valid_text("labels" if classes is None else "classes", str(value)) for value in self.values
        ]
        self._positions = {value: position for position, value in enumerate(self.values)}
        if classes is not None and not self.values and self._labels:
            raise invalid("classes", "is empty, though there are labels")
        if len(self._positions) < len(self.values):
            twice = next(value for at, value in enumerate(self.values) if self._positions[value] != at)
            raise invalid("classes", f"{twice!r:.80} appears twice")

    def label_names(self) -> list[str]:
        """Each label's name."""
        return [self.names[self._position("labels", row, label)] for row, label in enumerate(self._labels)]

    def positions(self, field: str, predictions: Any) -> list[int]:
        """Each prediction's position among the classes; -1 for None or NaN."""
        return [
            -1 if _is_missing(cell) else self._position(field, row, _read_label(field, row, cell))
            for row, cell in enumerate(as_list(field, predictions))
        ]

    def _position(self, field: str, row: int, label: Label) -> int:
        if not self.values and type(label) is int and 0 <= label < 2**31:
            return label  # the classes are the column numbers
        if label not in self._positions:
            raise invalid(field, f"row {row}: {label!r:.80} is not in `classes`")
        return self._positions[label]


def as_list(field: str, values: Any) -> list[Any]:
    """The entries of a sequence, array or series, by position and as Python objects."""
    if isinstance(values, str | bytes | Set | Mapping) or not isinstance(values, Iterable):
        raise invalid(field, f"must be a list or an array, not {type(values).__name__}")
    if hasattr(values, "tocsr"):
        raise invalid(field, f"is a sparse matrix; {_MULTI_LABEL}")
    if not hasattr(values, "__array__"):
        return list(values)
    array = np.asarray(values)
    if not array.ndim:
        raise invalid(field, "must be a list or an array, not a single value")
    return list((array[:, 0] if array.shape[1:] == (1,) else array).tolist())


def valid_text(field: str, text: str) -> str:
    """Refuse a string that has no UTF-8 form, such as one with a lone surrogate."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise invalid(field, f"{text!r:.80} is not valid Unicode") from None
    return text


def _read_labels(field: str, values: Any) -> list[Label]:
    return [
        cell if type(cell) is int else _read_label(field, row, cell)
        for row, cell in enumerate(as_list(field, values))
    ]


def _is_missing(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and np.isnan(cell)) or type(cell).__name__ == "NAType"


def _read_label(field: str, row: int, cell: Any) -> Label:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(cell, int) or (isinstance(cell, str) and cell):
        return cell
    if _is_missing(cell) or isinstance(cell, str):
        problem = "is missing; leave unlabeled rows out"
    elif isinstance(cell, float):
        if cell.is_integer():
            return int(cell)
        problem = f"{cell} is real-valued, and {REAL_VALUED}"
    elif isinstance(cell, list | tuple | Set | np.ndarray):
        problem = _MULTI_LABEL
    else:
        problem = f"must be a string, an int or a bool, not {type(cell).__name__}"
    raise invalid(field, f"row {row}: {problem}")


def _sorted_classes(labels: list[Label]) -> list[Label]:
    distinct = set(labels)
    names = [label for label in distinct if isinstance(label, str)]
    if 0 < len(names) < len(distinct):
        row = next(
            row for row, label in enumerate(labels) if isinstance(label, str) != isinstance(labels[0], str)
        )
        raise invalid(
            "labels",
            f"mixes strings and numbers: row 0 is {labels[0]!r:.60}, row {row} is {labels[row]!r:.60}",
        )
    refuse_measurements(names, len(labels))
    return sorted(distinct)
