"""Any number of tags a row: together in one cell, or with a column for each."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from querypick.common.label_cells import fold, read_cell, read_cells
from querypick.common.phrases import counted, listed, quoted
from querypick.common.task_cells import read_tags, tags_cell
from querypick.files.cells import as_text, is_stored_number, spell
from querypick.files.errors import FileError
from querypick.files.labels.base import (
    LabelKind,
    Labels,
    Where,
    filled,
    keeping,
    own_cells,
    placing,
    respelled,
    spread,
)
from querypick.files.labels.classes import check_names
from querypick.files.table import ReadOptions, Table

NO_TAG = "no tag"
_SAYS_NO_TAG = {NO_TAG, "no tags", f"({NO_TAG})"}
_NO_TAG_OR_NO_LABEL = {"none", "null", "na", "n/a", "-", "?"}
_SEPARATORS = "|;,"
_LIST_STARTS = ("[", "{", "(", "set(")
# Each yes with the no that goes with it.
_TICKS = {"1": "0", "true": "false", "yes": "no", "y": "n", "x": "-", "✓": "-", "✔": "-"}
_YES, _BLANK, _NO = 1, 0, -1


def _label(tags: Iterable[str]) -> str:
    return tags_cell(sorted(tags))


def _tags(label: str) -> list[str]:
    return list(json.loads(label)) if label.startswith("[") else label.split("|")


@dataclass(frozen=True)
class _Tags(LabelKind):
    task = "multilabel"
    noun, plural = "Tag", "tags"
    options = frozenset({"--classes", "--probabilities", "--describe", "--find", "--max-error"})

    def sent(self, labels: Sequence[str]) -> list[Any]:
        return list(map(_tags, labels))

    def received(self, labels: NDArray[Any]) -> list[str]:
        rows = list(map(tuple, labels))
        return list(map({tags: _label(map(str, tags)) for tags in set(rows)}.__getitem__, rows))

    def with_class(self, name: str) -> str:
        return _label([name])

    def are_probabilities(self, matrix: NDArray[Any]) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(matrix).all(axis=1))

    def groups(self, labels: Sequence[str]) -> list[list[str]]:
        return [tags or [NO_TAG] for tags in self.sent(labels)]

    def encoded(self, labels: Sequence[str]) -> tuple[list[str], NDArray[Any]]:
        rows = self.sent(labels)
        codes, tags = pd.factorize(np.array([*chain.from_iterable(rows)], object), sort=True)
        matrix = np.zeros((len(rows), len(tags)), bool)
        matrix[np.repeat(np.arange(len(rows)), list(map(len, rows))), codes] = True
        return tags.tolist(), matrix

    def strata(self, encoded: NDArray[Any]) -> NDArray[Any]:
        """Each row's rarest tag."""
        return np.asarray(encoded[:, np.argsort(encoded.sum(axis=0), kind="stable")].argmax(axis=1))

    def extent(self, labels: Sequence[str]) -> str:
        return f"with {counted(len(set().union(*self.sent(labels))), 'tag')}"

    @staticmethod
    def are_wrong(predictions: NDArray[Any], answers: NDArray[Any], tolerance: float | None) -> NDArray[Any]:
        return np.array([set(ours) != set(true) for ours, true in zip(predictions, answers, strict=True)])

    @staticmethod
    def have(answers: NDArray[Any], wanted: object) -> NDArray[Any]:
        return np.array([wanted in tags for tags in answers])


@dataclass(frozen=True)
class TagColumn(_Tags):
    known: frozenset[str] = frozenset()
    """The tags that are declared or in the source. They are never split, whatever they hold."""
    has_source: bool = False
    """Once it is read. People who fill in its sheets may use any separator, and not just the source's."""

    hint = f"Put | between several tags, as in a|b. If none applies, write: {NO_TAG}"

    def of_source(self, table: Table, options: ReadOptions, classes: Sequence[str]) -> Self:
        own = replace(super().of_source(table, options, classes), known=frozenset(classes))
        labels = own.read(table, own.names, options) if self.is_in(table) else []
        return replace(own, known=own.known.union(*map(_tags, filter(None, set(labels)))), has_source=True)

    def read(self, table: Table, columns: Sequence[str], options: ReadOptions) -> list[str | None]:
        rows, cells = filled(as_text(table.cells[columns[0]]))
        marks = _SEPARATORS if self.has_source else _separator(set(cells) - self.known)[0]
        gaps = set(map(fold, options.unlabeled))
        barred = {cell: "" if fold(cell) in gaps else self._with_bars(cell, marks) for cell in set(cells)}
        with placing(table, columns[0], rows):
            tags = read_tags([barred[cell] for cell in cells], options.unlabeled, self.known)
        return spread(len(table), rows, [None if some is None else _label(some) for some in tags])

    def _with_bars(self, cell: str, marks: str) -> str:
        if cell not in self.known and fold(cell) in _SAYS_NO_TAG:
            return "[]"
        if cell in self.known or cell.startswith(_LIST_STARTS):
            return cell
        parts = (part.strip() for part in cell.split("|"))
        return "|".join(part if part in self.known else re.sub(f"[{marks}]", "|", part) for part in parts)

    def check(self, labels: Labels, classes: Sequence[str], where: Where) -> None:
        def place(tag: str) -> str:
            return where(next(at for at, label in enumerate(labels) if label and tag in _tags(label)))

        counts = Counter(chain.from_iterable(map(_tags, filter(None, labels))))
        for tag in (tag for tag in counts if tag not in classes):
            if fold(tag) in _SAYS_NO_TAG | _NO_TAG_OR_NO_LABEL:
                raise FileError(
                    f"{place(tag)} has the tag {quoted(tag)}; for a row without tags, write just {NO_TAG!r}; "
                    "if it means no label yet, name it in --unlabeled; if it is a tag, list all in --classes"
                )
        check_names(counts, classes, place, are_tags=True)

    def cells(self, labels: Labels, old: pd.DataFrame, had: Labels, *, as_text: bool) -> dict[str, pd.Series]:
        (name,) = self.names
        own = own_cells(old, had, name)
        lists = [cell for cell in own if isinstance(cell, list | np.ndarray)]
        texts = {cell for cell in own if isinstance(cell, str) and cell != "[]"}
        are_numbers = any(is_stored_number(np.ravel(cell).item(0)) for cell in lists if len(cell))
        are_numbers |= any(re.match(r"\[\d", text) for text in texts)
        are_listed, separator = any(text.startswith("[") for text in texts), _separator(texts - self.known)

        def write(label: str) -> object:
            tags = _tags(label)
            entries = [int(tag) if are_numbers and tag.isdecimal() else tag for tag in tags]
            if lists:
                return entries
            return spell(entries) if are_listed or label.startswith("[") else separator.join(tags)

        return {name: keeping(old, had, name, respelled(labels, write))}

    def choices(self, classes: Sequence[str]) -> Sequence[str]:
        return [*classes, NO_TAG]


def _separator(cells: Iterable[str]) -> str:
    """What joins a column's tags, with the space after it if any. Beside bars, a comma is part of a name."""
    text = "\n".join(cell for cell in cells if not cell.startswith(_LIST_STARTS))
    mark = next((mark for mark in _SEPARATORS if mark in text), "|")
    return mark + " " * (mark != "|" and f"{mark} " in text)


@dataclass(frozen=True)
class TagColumns(_Tags):
    """A row is labeled once any of its cells is filled, since people tick only the tags that apply."""

    options = _Tags.options - {"--classes"}
    hint = "Put 1 under each tag that applies. If none applies, put 0 under any one of them."

    @property
    def subject(self) -> str:
        return "a column for each tag"

    def classes(self, declared: Sequence[str]) -> tuple[str, ...]:
        return self.names

    def read(self, table: Table, columns: Sequence[str], options: ReadOptions) -> list[str | None]:
        ticks = np.column_stack([_ticks(table, column, options) for column in columns])
        rows = np.flatnonzero(ticks.any(axis=1))
        ticks = ticks[rows]
        # Whoever writes no beside another answer does not say no by a blank.
        is_partial = (ticks == _NO).any(axis=1) & (ticks == _BLANK).any(axis=1) & (abs(ticks).sum(axis=1) > 1)
        for at in np.flatnonzero(is_partial)[:1]:
            raise FileError(
                f"{table.where(rows[at])} says no to some tags, but leaves "
                f"{listed([*compress(columns, ticks[at] == _BLANK)])} blank; fill in the rest, "
                "or mark only the tags that apply"
            )
        sets, codes = np.unique(ticks == _YES, axis=0, return_inverse=True)
        labels = [_label(compress(self.names, some)) for some in sets]
        return spread(len(table), rows.tolist(), [labels[code] for code in codes.ravel()])

    def check(self, labels: Labels, classes: Sequence[str], where: Where) -> None:
        for label in filter(None, set(labels)):
            for tag in set(_tags(label)).difference(self.names):
                raise FileError(
                    f"{where(labels.index(label))}: {quoted(tag)} is not one of {listed(self.names)}"
                )

    def cells(self, labels: Labels, old: pd.DataFrame, had: Labels, *, as_text: bool) -> dict[str, pd.Series]:
        own = [cell for name in self.names for cell in dict.fromkeys(own_cells(old, had, name))]
        words = {fold(read_cell(spell(cell))): cell for cell in own}
        pairs = (pair for pair in _TICKS.items() if not words.keys().isdisjoint(pair))
        usual: dict[str, object] = {"1": 1, "0": 0, "true": True, "false": False} | words
        if any(isinstance(cell, str) and cell for cell in own):
            usual = dict(words)
        yes, no = next(pairs, ("1", "0"))
        ticks = usual.get(yes, yes), usual.get(no, no)

        def write(name: str, label: str) -> object:
            tags = _tags(label)
            if name in tags:
                return ticks[0]
            return None if tags and "" in words else ticks[1]

        return {name: keeping(old, had, name, respelled(labels, partial(write, name))) for name in self.names}

    def choices(self, classes: Sequence[str]) -> Sequence[str]:
        return ["1", "0"]


def _ticks(table: Table, column: str, options: ReadOptions) -> NDArray[np.int8]:
    codes, cells = as_text(table.cells[column]).factorize()
    meanings = {"": _BLANK} | dict.fromkeys(_TICKS, _YES) | dict.fromkeys(_TICKS.values(), _NO)
    words = [fold(word or "") for word in read_cells(cells, options.unlabeled).values()]
    for code in (code for code, word in enumerate(words) if word not in meanings):
        row = int(np.argmax(codes == code))
        raise FileError(
            f"{table.where(row)}, column {quoted(column)} is {quoted(cells[code])}, "
            "but a tag's column holds 1 or 0, x, yes or no, or true or false"
        )
    return np.array([meanings[word] for word in words], np.int8)[np.asarray(codes, np.intp)]
