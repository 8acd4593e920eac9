"""Labels out of a column, and the classes that they make."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from querypick.distributed.blocks import BadPartition, Label, Place
from querypick.strategies import InvalidInput, LimitExceeded
from querypick.strategies.arrays import Indices, Mask

MAX_CLASSES = 10_000


def read_labels(cells: Any, name: str, blanks: Sequence[str], place: Place) -> tuple[Mask, list[Label]]:
    """Which cells of an Arrow column hold a label, and those labels."""
    labeled = has_label(cells, name, blanks, place)
    labels = cells.filter(pa.array(labeled)).to_pylist()
    for at, label in enumerate(labels):
        if isinstance(label, float) and label.is_integer():  # pandas turns ints with gaps into floats
            labels[at] = int(label)
        elif isinstance(label, str):
            labels[at] = label.strip()
        elif not isinstance(label, int):
            problem = f"is {label!r:.40}, but a label must be a string, a whole number or a bool"
            raise place.fault(np.flatnonzero(labeled)[at], name, problem)
    return labeled, labels


def has_label(cells: Any, name: str, blanks: Sequence[str], place: Place) -> Mask:
    if pa.types.is_nested(cells.type):
        raise BadPartition(place.partition, f"column {name!r:.80} holds {cells.type}, not one label a row")
    text = pc.utf8_lower(pc.utf8_trim_whitespace(pc.fill_null(cells.cast(pa.large_string()), "")))
    words = ["", *(word.strip().lower() for word in blanks), *["nan"] * pa.types.is_floating(cells.type)]
    return ~np.asarray(pc.is_in(text, pa.array(words, pa.large_string())), bool)


def given_labels(labels: Any, field: str) -> list[Label]:
    """Labels that the caller passes as a list. None of them may be missing."""
    try:
        cells = pa.array(labels, from_pandas=True)
    except (pa.ArrowException, TypeError) as error:
        raise InvalidInput(field, f"must be a list of strings, of ints or of bools: {error}") from None
    labeled, values = read_labels(cells, field, (), Place(field))
    for row in np.flatnonzero(~labeled)[:1]:
        raise InvalidInput(field, f"row {row} is empty")
    return values


def encode(
    labels: Sequence[Label], classes: Sequence[Label] | None, probability_columns: int
) -> tuple[list[Label], Indices]:
    """The classes in the order of the probabilities' columns, and each label's position among them."""
    ordered = _found_classes(labels, probability_columns) if classes is None else list(classes)
    positions = {_spelling(name): position for position, name in enumerate(ordered)}
    if len(positions) < len(ordered):
        raise InvalidInput("classes", "names a class twice")
    if len(ordered) > MAX_CLASSES:
        raise LimitExceeded("classes", f"there are {len(ordered):,}, and the limit is {MAX_CLASSES:,}")
    if probability_columns and probability_columns != len(ordered):
        problem = f"has {probability_columns} columns for {len(ordered)} classes; name them in `classes`"
        raise InvalidInput("probabilities", problem)
    for stray in (label for label in labels if _spelling(label) not in positions):
        raise InvalidInput("classes", f"lacks the label {stray!r:.80}")
    return ordered, np.array([positions[_spelling(label)] for label in labels], np.intp)


def lookalike_warnings(classes: Sequence[Label]) -> list[str]:
    seen: dict[str, Label] = {}
    return [
        f"the labels {other!r:.80} and {name!r:.80} count as two classes"
        for name in classes
        if (other := seen.setdefault(str(name).casefold(), name)) != name
    ]


def _found_classes(labels: Sequence[Label], probability_columns: int) -> list[Label]:
    if not labels:
        return list(range(probability_columns))
    if len({isinstance(label, str) for label in labels}) > 1:
        raise InvalidInput("labels", "some are strings and some are numbers; give them one type")
    return sorted(set(labels))


def _spelling(label: Label) -> str:
    """A command line names every class as text, whatever the column's type."""
    text = str(label)
    return text.lower() if text.lower() in ("true", "false") else text
