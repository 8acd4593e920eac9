"""The one rule for labels, which the SDK, the server, the file readers and Dask all follow.

- A label is a string, an int or a bool. A whole float is an int.
- None, NaN and the empty string mean that there is no label.
- Two labels are equal when their names are. So 1 is "1", and "Spam" is not "spam".
- Classes are in the order that the caller declares; else as numbers if all are integers; else by code point.
- What is more likely a gap, an amount or several labels than a class is refused, unless it is declared.
"""

import difflib
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from querypick.common.errors import InvalidInput
from querypick.common.label_cells import fold, kind_of_several, tags_among
from querypick.common.numerals import parse_number

Label: TypeAlias = str | int | bool

MULTI_LABEL = 'holds several labels; give one class for each row, or pass task="multilabel"'

_INTEGER = re.compile(r"[+-]?[0-9]{1,100}")
_GAP_MARKERS = {"-1", "nan", "<na>", "#n/a", "\\n", "[]", "unlabeled", "unlabelled"}
_GAPS_OR_WORDS = {"na", "n/a", "none", "null", "?", "-"}
_FEW_FRACTIONS = 5  # half-star ratings are classes
_AMOUNTS_FROM = 50
_NARROW_RANGE = 100
_HIGHEST_CLASS_NUMBER = 1000


@dataclass(frozen=True)
class Wording:
    """How one interface points at a label's first row, and what it calls the ways out."""

    where: Callable[[Label], str] = lambda _: "{place}"
    citation: str = "{where}: {label}"
    classes: str = "`classes`"
    no_label: str = "leave unlabeled rows out"
    first_row: Callable[[Label], int | None] = lambda _: None
    task: str = 'task="{}"'
    field: str = "labels"

    def error(self, label: Label, problem: str) -> InvalidInput:
        return InvalidInput(self.field, problem, row=self.first_row(label))

    def cite(self, label: Label) -> str:
        return self.citation.format(where=self.where(label), label=f"{label!r:.80}")


def as_label(value: Any) -> Label | None:
    """A Python value as a label, or None for a missing one. Any other raises ValueError."""
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    if isinstance(value, str | int):
        return None if value == "" else value
    if value is None or type(value).__name__ == "NAType":
        return None
    if isinstance(value, float):
        if math.isnan(value) or value.is_integer():
            return None if math.isnan(value) else int(value)
        raise ValueError(f'{value} is real-valued; for labels that are numbers, pass task="regression"')
    if isinstance(value, list | tuple | Set) or hasattr(value, "ndim"):
        raise ValueError(MULTI_LABEL)
    raise ValueError(f"must be a string, an int or a bool, not {type(value).__name__}")


def read_labels(field: str, values: Sequence[Any]) -> list[Label]:
    """Labels that a caller lists. None of them may be missing."""
    labels = []
    for row, value in enumerate(values):
        try:
            label = value if type(value) is int else as_label(value)
        except ValueError as error:
            fix = f"; these look one-hot, so pass np.argmax({field}, axis=1)" * _are_one_hot(values)
            raise InvalidInput(field, f"{error}{fix}", row=row) from None
        if label is None:
            raise InvalidInput(field, "is missing; leave unlabeled rows out", row=row)
        labels.append(label)
    return labels


def name_of(label: Label) -> str:
    """What decides whether two labels are equal. Bools are named as in JSON."""
    return str(label).lower() if isinstance(label, bool) else str(label)


def sort_classes(labels: Iterable[Label]) -> list[Label]:
    """As numbers if all are integers, else by code point."""
    ordered = sorted(labels, key=name_of)
    are_integers = all(isinstance(label, int) or _INTEGER.fullmatch(label) for label in ordered)
    return sorted(ordered, key=int) if are_integers else ordered


class Classes:
    """The classes in order, and each label's position among them."""

    def __init__(self, values: Sequence[Label]) -> None:
        self.values = list(values)
        self._positions: dict[Label, int] = {}
        for position, value in enumerate(values):
            if value == "":
                raise InvalidInput("classes", f"entry {position} is empty")
            if self.position(value) is not None:
                raise InvalidInput("classes", f"{value!r:.80} appears twice")
            # Python's own equality is kept beside the name, since models give 0 and 1 for False and True.
            self._positions |= {value: position, name_of(value): position}

    @classmethod
    def of(
        cls,
        counts: Mapping[Any, int],
        declared: Sequence[Label] | None,
        wording: Wording,
        are_tags: bool = False,
    ) -> "Classes":
        """The classes of labels with these counts: those declared, or else the labels, checked and sorted."""
        if "" in counts:
            problem = "has an empty tag" if are_tags else f"is empty; {wording.no_label}"
            raise wording.error("", f"{wording.where('')}: {problem}")
        if declared is None:
            _refuse_mixed_types(counts, wording)
            _refuse_several(counts, wording, are_tags)
            if not are_tags:
                refuse_amounts(counts, sum(counts.values()), wording)
            _refuse_gap_markers(counts, wording)
            return cls(sort_classes(counts))
        classes = cls(declared)
        if counts and not declared:
            raise InvalidInput("classes", "is empty, though there are labels")
        for stray in (label for label in counts if classes.position(label) is None):
            _refuse_several([stray], wording, are_tags)
            raise wording.error(stray, f"{wording.cite(stray)} {classes._lacks(stray, wording)}")
        return classes

    def position(self, label: Label) -> int | None:
        return self._positions.get(label, self._positions.get(name_of(label)))

    def require_one_order(self, field: str) -> None:
        """For unnamed columns of probabilities and undeclared classes: a model may sort numerals as text."""
        as_text = sorted(self.values)
        for ours, theirs in (pair for pair in zip(self.values, as_text, strict=True) if pair[0] != pair[1]):
            raise InvalidInput(
                "classes",
                f"is needed to order the columns of {field}: {ours!r:.40} comes before {theirs!r:.40} "
                "as a number, but after it as text",
            )

    def _lacks(self, label: Label, wording: Wording) -> str:
        by_key = {fold(name_of(value)): value for value in self.values}
        near = difflib.get_close_matches(fold(name_of(label))[:100], by_key, n=1, cutoff=0.7)
        if _is_gap_marker(label) or fold(name_of(label)) in _GAPS_OR_WORDS:
            hint = f"if it means that a row has no label, {wording.no_label.format(label)}"
        elif near:
            hint = f"did you mean {by_key[near[0]]!r:.80}?"
        else:
            shown = ", ".join(f"{value!r:.40}" for value in self.values[:12])
            hint = f"they are {shown}" + ", ..." * (len(self.values) > 12)
        return f"is not in {wording.classes}; {hint}"


def doubtful_labels(classes: Iterable[Label], wording: Wording) -> list[str]:
    """Warnings for words such as None, which can name a class, but which programs also write for a gap."""
    return [
        f"the label {label!r:.80} counts as a class; "
        f"if it means that a row has no label yet, {wording.no_label.format(label)}"
        for label in classes
        if fold(name_of(label)) in _GAPS_OR_WORDS
    ]


def refuse_amounts(labels: Collection[Any], count: int, wording: Wording) -> None:
    """Raise if the distinct `labels` of `count` rows are numbers that hardly repeat: a regression target."""
    if 2 * len(labels) <= count:
        return
    values = {label: value for label in labels if math.isfinite(value := _amount(name_of(label)))}
    fractions = [label for label, value in values.items() if value % 1 and re.search("[.,]", str(label))]
    if len(fractions) > _FEW_FRACTIONS:
        example, kind = fractions[0], "real-valued labels look like measurements"
    elif count >= _AMOUNTS_FROM and 2 * len(values) > count and _span_widely(values.values()):
        example, kind = next(iter(values)), "whole numbers that hardly repeat look like amounts"
    else:
        return
    raise wording.error(
        example,
        f"{wording.cite(example)} and the other {kind}; "
        f"if they are, pass {wording.task.format('regression')}; "
        f"if they are classes, list them in {wording.classes}",
    )


def _amount(name: str) -> float:
    value = parse_number(name)
    return parse_number(name, "comma") if math.isnan(value) else value


def _span_widely(values: Collection[float]) -> bool:
    """A few labels of ImageNet hardly repeat either, but class numbers start at about 0 and end by 1,000."""
    low, high = min(values), max(values)
    are_class_numbers = 0 <= low <= 1 + 10 * high / len(values) and high <= _HIGHEST_CLASS_NUMBER
    return high - low > _NARROW_RANGE and not are_class_numbers


def _refuse_mixed_types(labels: Collection[Label], wording: Wording) -> None:
    kinds = {isinstance(label, str): label for label in labels}
    if len(kinds) > 1:
        usual, odd = kinds.values()
        raise wording.error(odd, f"mixes strings and numbers: {wording.cite(odd)} is unlike {usual!r:.80}")


def _refuse_several(labels: Collection[Label], wording: Wording, are_tags: bool) -> None:
    tags = tags_among(labels)
    for label in labels:
        if isinstance(label, str) and (kind := kind_of_several(label, tags)):
            fix = "in one tag; give each its own entry" if are_tags else "but each row needs one class"
            if kind == "several labels" and not are_tags:
                fix += f" unless you pass {wording.task.format('multilabel')}"
            raise wording.error(
                label,
                f"{wording.where(label)} has {kind} ({label!r:.60}), {fix}; "
                f"if this is a class's name, list it in {wording.classes}",
            )


def _is_gap_marker(label: Label) -> bool:
    return fold(name_of(label)).removesuffix(".0") in _GAP_MARKERS


def _refuse_gap_markers(labels: Collection[Label], wording: Wording) -> None:
    if len(labels) == 2 and {parse_number(name_of(label)) for label in labels} == {-1, 1}:
        return
    for label in filter(_is_gap_marker, labels):
        raise wording.error(
            label,
            f"{wording.cite(label)} often stands for no label; if so, {wording.no_label.format(label)}; "
            f"if it is a class, list every class in {wording.classes}",
        )


def _are_one_hot(rows: Sequence[Any]) -> bool:
    try:
        matrix = np.array(rows, float)
    except (ValueError, TypeError, RuntimeError, OverflowError):
        return False
    return matrix.ndim == 2 and bool(np.isin(matrix, (0, 1)).all() and (matrix.sum(axis=1) == 1).all())
