"""Labels out of an Arrow column or a caller's list, read by the shared rule."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from querypick.common import labels as rule
from querypick.common.arrays import as_array
from querypick.common.errors import InvalidInput, LimitExceeded
from querypick.common.label_cells import kind_of_several, read_cell, read_cells
from querypick.common.label_slips import refuse_slips
from querypick.common.labels import Classes, Label, Wording, as_label
from querypick.common.task_cells import answers, read_tags, read_values
from querypick.distributed.partitions.blocks import Place
from querypick.strategies.numerics.arrays import Labels, Mask

MAX_CLASSES = 10_000

WORDING = Wording(no_label="leave its rows out of `labels`, or name it in `unlabeled_as`")


class LabelKind:
    """One class a row. Workers `read` the cells, and the caller `encode`s all of them together."""

    def has_label(self, cells: Any, name: str, blanks: Sequence[str], place: Place) -> Mask:
        return _read(cells, name, blanks, place)[0]

    def read(self, cells: Any, name: str, blanks: Sequence[str], place: Place) -> tuple[Mask, list[Label]]:
        """Which cells of an Arrow column hold a label, and those labels."""
        labeled, texts, names = _read(cells, name, blanks, place)
        kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
        if pa.types.is_nested(kind) or "string" in str(kind) or "binary" in str(kind):
            return labeled, [str(names[text]) for text in texts.filter(labeled).to_pylist()]
        labels = []
        for row, value in zip(np.flatnonzero(labeled), cells.filter(labeled).to_pylist(), strict=True):
            try:
                labels.append(as_label(value))
            except ValueError:
                problem = "is {value}, but a label must be a string, a whole number or a bool"
                raise place.fault(int(row), name, problem, f"{value!r:.40}") from None
        return labeled, [label for label in labels if label is not None]

    def given(self, labels: Any, *, as_cells: bool) -> list[Label]:
        """Labels that the caller lists, as `read` gives them."""
        return given_labels(labels, "labels", as_cells=as_cells)

    def declared(self, classes: Any, *, as_cells: bool) -> list[Label]:
        return given_labels(classes, "classes", as_cells=as_cells)

    def encode(
        self,
        labels: list[Label],
        declared: Sequence[Label] | None,
        columns: int,
        wording: Wording,
        typed_in: bool,
    ) -> tuple[list[Label], Labels]:
        """The classes, in the order of the `columns` of probabilities, and the labels for the engine."""
        counts = Counter(labels)
        found = _classes(counts, declared, _cited(wording, labels.index), typed_in, has_columns=bool(columns))
        positions = {label: found.position(label) for label in counts}
        return found.values or list(range(columns)), np.array([positions[label] for label in labels], np.intp)

    def decode(self, labels: Labels, classes: Sequence[Label]) -> list[Any]:
        return [classes[code] for code in labels.tolist()]

    def column(self, labels: Labels, classes: Sequence[Label]) -> Any:
        """In Arrow, with the same type whichever labels they are."""
        return _class_array(classes).take(labels)


class _WholeColumn(LabelKind):
    """Labels whose cells explain each other. They stay texts until all are together."""

    def has_label(self, cells: Any, name: str, blanks: Sequence[str], place: Place) -> Mask:
        return self.read(cells, name, blanks, place)[0]

    def read(self, cells: Any, name: str, blanks: Sequence[str], place: Place) -> tuple[Mask, list[Label]]:
        labeled = ~np.asarray(pc.is_null(cells, nan_is_null=True), bool)
        texts = list(map(_as_text, compress(cells.to_pylist(), labeled)))
        answered = answers(texts, blanks)
        labeled[labeled.copy()] = [text in answered for text in texts]
        return labeled, [text for text in texts if text in answered]

    def given(self, labels: Any, *, as_cells: bool) -> list[Label]:
        _require_list(labels, "labels")
        if getattr(labels, "ndim", 1) > 1:
            raise InvalidInput("labels", "must have one entry for each row: a number, or a list of tags")
        texts = ["" if pd.isna(label) is True else _as_text(label) for label in labels]
        for row in (row for row, text in enumerate(texts) if not text.strip()):
            raise InvalidInput("labels", "is missing", row=row)
        return [*texts]


class _Values(_WholeColumn):
    def declared(self, classes: Any, *, as_cells: bool) -> list[Label]:
        raise InvalidInput("classes", "have no meaning for regression")

    def encode(
        self,
        labels: list[Label],
        declared: Sequence[Label] | None,
        columns: int,
        wording: Wording,
        typed_in: bool,
    ) -> tuple[list[Label], Labels]:
        return [], np.array(read_values(list(map(str, labels))), np.float64)

    def decode(self, labels: Labels, classes: Sequence[Label]) -> list[Any]:
        return list(labels.tolist())

    def column(self, labels: Labels, classes: Sequence[Label]) -> Any:
        return pa.array(labels, pa.float64())


class _Tags(_WholeColumn):
    """Tags are always strings."""

    def declared(self, classes: Any, *, as_cells: bool) -> list[Label]:
        return [rule.name_of(tag) for tag in super().declared(classes, as_cells=False)]

    def encode(
        self,
        labels: list[Label],
        declared: Sequence[Label] | None,
        columns: int,
        wording: Wording,
        typed_in: bool,
    ) -> tuple[list[Label], Labels]:
        rows = [tags or [] for tags in read_tags(list(map(str, labels)), (), list(map(str, declared or ())))]
        wording = _cited(wording, lambda tag: next(row for row, tags in enumerate(rows) if tag in tags))
        found = _classes(Counter(chain(*rows)), declared, wording, typed_in, are_tags=True)
        matrix = np.zeros((len(rows), len(found.values)), bool)
        for row, tags in enumerate(rows):
            matrix[row, np.array(list(map(found.position, tags)), np.intp)] = True
        return found.values, matrix

    def decode(self, labels: Labels, classes: Sequence[Label]) -> list[Any]:
        return list(self.column(labels, classes).to_pylist())

    def column(self, labels: Labels, classes: Sequence[Label]) -> Any:
        offsets = np.append(0, labels.sum(axis=1).cumsum()).astype(np.int32)
        return pa.ListArray.from_arrays(offsets, pa.array(classes, pa.string()).take(labels.nonzero()[1]))


LABEL_KINDS: dict[str, LabelKind] = {
    "classification": LabelKind(),
    "regression": _Values(),
    "multilabel": _Tags(),
}


def given_labels(labels: Any, field: str, *, as_cells: bool) -> list[Label]:
    """Beside a column of labels, they are read as its cells are."""
    _require_list(labels, field)
    values = rule.read_labels(field, list(as_array(labels) if hasattr(labels, "__array__") else labels))
    return [read_cell(value) if as_cells and isinstance(value, str) else value for value in values]


def _require_list(labels: Any, field: str) -> None:
    if isinstance(labels, str) or not hasattr(labels, "__iter__"):
        raise InvalidInput(field, f"must be a list or an array, not {type(labels).__name__}")


def _read(
    cells: Any, name: str, blanks: Sequence[str], place: Place
) -> tuple[Mask, Any, dict[str, str | None]]:
    """Which cells hold a label, the cells as text, and each text's class."""
    if pa.types.is_nested(cells.type):
        cells = pa.array(list(_as_json(cells, name, place)), pa.large_string())
    texts = pc.fill_null(cells.cast(pa.large_string()), "")
    names = read_cells(pc.unique(texts).to_pylist(), [*blanks, *["nan"] * pa.types.is_floating(cells.type)])
    gaps = pa.array([text for text, label in names.items() if label is None], pa.large_string())
    return ~np.asarray(pc.is_in(texts, gaps), bool), texts, names


def _as_json(cells: Any, name: str, place: Place) -> Iterator[str]:
    for row, cell in enumerate(cells):
        text = json.dumps(cell.as_py(), default=str) if cell.is_valid else ""
        if kind := kind_of_several(read_cell(text)):
            raise place.fault(row, name, f"has {kind}, but each row needs one class")
        yield text


def _as_text(label: Any) -> str:
    if not pd.api.types.is_list_like(label):
        return str(label)
    return json.dumps(label if isinstance(label, dict) else list(label), default=str)


def _cited(wording: Wording, first_row: Callable[[Label], int]) -> Wording:
    return replace(wording, where=lambda _: "{place}", citation="the label {label}", first_row=first_row)


def _classes(
    counts: Mapping[Any, int],
    declared: Sequence[Label] | None,
    wording: Wording,
    typed_in: bool,
    *,
    has_columns: bool = False,
    are_tags: bool = False,
) -> Classes:
    found = Classes.of(counts, declared, wording, are_tags)
    if declared is None and has_columns:
        found.require_one_order("probabilities")
    if declared is None and typed_in:
        refuse_slips({label: count for label, count in counts.items() if isinstance(label, str)}, wording)
    if len(found.values) > MAX_CLASSES:
        raise LimitExceeded("classes", f"there are {len(found.values):,}, and the limit is {MAX_CLASSES:,}")
    return found


def _class_array(classes: Sequence[Label]) -> Any:
    return pa.array(classes if len(set(map(type, classes))) == 1 else list(map(rule.name_of, classes)))
