"""Labels: one spelling for each class, and a message wherever that would be a guess."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from querypick.files.cells import as_text, holds_nested
from querypick.files.errors import FileError, counted, listed, quoted
from querypick.files.table import Table, name_key, nearest

_PLACEHOLDERS = {
    "na",
    "n/a",
    "#n/a",
    "<na>",
    "nan",
    "none",
    "null",
    "?",
    "-",
    "-1",
    "unlabeled",
    "unlabelled",
}
_WHOLE = re.compile(r"([-+]?\d+)[.,]0{1,2}")
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+")


def class_name(text: str) -> str:
    """Undo what spreadsheet programs do to a label: 1.0 for 1, TRUE for true."""
    text = text.strip()
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return text.lower() if text.lower() in ("true", "false") else text


def read_labels(table: Table, column: str, unlabeled: Sequence[str]) -> list[str | None]:
    cells = table.cells[column]
    if holds_nested(cells):
        cells = pd.Series([_single(table, row, value) for row, value in enumerate(cells)], dtype=object)
    text = as_text(cells).tolist()
    blank = {"", *(name_key(class_name(word)) for word in unlabeled)}
    names = {cell: None if name_key(name := class_name(cell)) in blank else name for cell in set(text)}
    return [names[cell] for cell in text]


def _single(table: Table, row: int, value: Any) -> Any:
    """Labeling tools export a single choice as a list of one."""
    is_list = isinstance(value, list | np.ndarray)
    if isinstance(value, dict) or (is_list and len(value) > 1):
        raise FileError(f"{table.where(row)} has several labels; each row can have only one class")
    return next(iter(value), None) if is_list else value


def check_labels(labels: Sequence[str | None], classes: Sequence[str], where: Callable[[int], str]) -> None:
    """Refuse labels outside `classes` (if given), two spellings of one class, and measurements."""
    counts = Counter(label for label in labels if label is not None)

    def shown(label: str) -> str:
        return f"{quoted(label)} ({where(labels.index(label))})"

    if classes:
        for label in (label for label in counts if label not in classes):
            near = nearest(label, classes)
            hint = f"did you mean {quoted(near)}?" if near else f"they are {listed(classes)}"
            raise FileError(f"the label {shown(label)} is not one of --classes; {hint}")
        return
    spellings: dict[str, str] = {}
    for label in counts:
        other = spellings.setdefault(re.sub(r"^0+(?=\d+$)|(?<=\w)\.$", "", name_key(label)), label)
        if other != label:
            raise FileError(
                f"the labels {shown(other)} and {shown(label)} look like one class; spell them alike, "
                "or list every class with --classes if they differ"
            )
    fractions = [label for label in counts if _FRACTION.fullmatch(label)]
    if len(fractions) > 5 and 2 * len(counts) > counts.total():
        raise FileError(
            f"labels such as {shown(fractions[0])} look like measurements, but labels must be classes; "
            "check --label, or list every class with --classes"
        )


def placeholder_warnings(labels: Sequence[str | None], classes: Sequence[str]) -> list[str]:
    """A word such as None can be a class, so it is kept; but other programs write it for an empty cell."""
    if set(labels) - {None} == {"-1", "1"}:
        return []
    return [
        f"the label {quoted(label)} ({counted(count, 'row')}) counts as a class; "
        f"if it means that a row has no label yet, pass --unlabeled={quoted(label)}"
        for label, count in Counter(labels).items()
        if label is not None and label.casefold() in _PLACEHOLDERS and label not in classes
    ]
