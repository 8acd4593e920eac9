"""Which class each column of a caller's probabilities stands for."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from querypick.common.errors import InvalidInput
from querypick.common.label_cells import fold, read_cell
from querypick.common.labels import Classes, Label, Wording, name_of, sort_classes

_PREFIX = re.compile(r"[^\W\d_]+[_ .:]")


def classes_of_columns(
    labels: Sequence[Label],
    declared: Sequence[Label] | None,
    headers: Mapping[str, Sequence[Any] | None],
    wording: Wording,
    are_tags: bool = False,
) -> tuple[Classes, dict[str, list[int]]]:
    """The classes, and the order in which to take the columns of each frame that is named after them.

    `headers` has an entry for each matrix of probabilities: its columns' names, or None for a bare array.
    """
    classes = Classes.of(Counter(labels), declared, wording, are_tags)
    named = {
        field: names
        for field, header in headers.items()
        if header is not None
        and (names := _named_classes(field, header, classes, declared is None)) is not None
    }
    if declared is None and named:
        classes = Classes(sort_classes(next(iter(named.values()))))
    orders = {}
    for field in headers:
        if field not in named:
            if declared is None:
                classes.require_one_order(field)
            continue
        positions = [classes.position(name) for name in named[field]]
        every = list(range(len(classes.values)))
        if Counter(positions) != Counter(every) or (declared is not None and positions != every):
            raise InvalidInput(
                field,
                f"its columns are named {named[field]!r:.200}, but the classes are {classes.values!r:.200}; "
                f"make them agree, or leave out {wording.classes}",
            )
        orders[field] = [positions.index(position) for position in every]
    return classes, orders


def _named_classes(field: str, header: Sequence[Any], known: Classes, inferred: bool) -> list[Label] | None:
    """The class of each column, with the labels' type; None where the names say nothing about classes."""
    names = [name_of(name) for name in header]
    numbering = [str(column) for column in range(len(names))]
    # Libraries number the columns of a frame that was given no names, at times after a prefix.
    if _without_prefix(names) == numbering and not (inferred and set(map(name_of, known.values)) == {*names}):
        return None
    for spelling in (names, _without_prefix(names)):
        found = _matches(spelling, known)
        if Counter(found) == Counter(known.values):
            return [label for label in found if label is not None]
    found = _matches(names, known)
    if known.values and found.count(None) == len(found):
        return None
    for label in (label for label in known.values if label not in found):
        raise InvalidInput(field, f"its columns are named after classes, but none is {label!r:.80}")
    as_text = all(isinstance(value, str) for value in known.values or header)
    return [
        label if label is not None else name if as_text else _typed(name)
        for name, label in zip(names, found, strict=True)
    ]


def _matches(names: list[str], known: Classes) -> list[Label | None]:
    """A header may have lost a class's letter case or type."""
    alike = {fold(name_of(value)): value for value in known.values}
    return [
        alike.get(fold(read_cell(name))) if (at := known.position(name)) is None else known.values[at]
        for name in names
    ]


def _without_prefix(names: list[str]) -> list[str]:
    """`cat` and `dog`, for `p_cat` and `p_dog`."""
    prefix = _PREFIX.match(names[0]) if names else None
    return [name.removeprefix(prefix[0]) for name in names] if prefix else names


def _typed(name: str) -> Label:
    name = read_cell(name)
    return int(name) if name.removeprefix("-").isdecimal() else {"true": True, "false": False}.get(name, name)
