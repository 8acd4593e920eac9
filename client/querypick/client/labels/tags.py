"""Any number of classes a row, given as lists of them or as an indicator matrix."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from querypick.client.labels.base import MISSING, Labels, PoolLists, class_array
from querypick.client.labels.lists import as_list, as_number, as_rows, is_gap
from querypick.common.arrays import column_names
from querypick.common.errors import InvalidInput
from querypick.common.labels import Label, Wording, as_label, read_labels
from querypick.v1 import service_pb2 as pb

_ROW_BYTES = 6  # of framing


class TagLabels(Labels):
    field = "label_tags"

    def _read(self, labels: Any) -> list[list[Label]]:
        header = column_names(labels)
        rows = labels.toarray() if hasattr(labels, "tocsr") else as_rows("labels", labels)
        if header is not None and len(header) == 1 and any(map(_is_list, np.ravel(rows)[:100])):
            header, rows = None, np.ravel(rows)  # a table with the one column of lists
        if header is not None or hasattr(labels, "tocsr") or _is_indicator_array(rows):
            tags = self._from_matrix(np.asarray(rows), header)
        else:
            lists = [_entries(cell, row) for row, cell in enumerate(rows)]
            if self._are_indicator_rows(rows, lists):
                tags = self._from_matrix(_stacked(lists), None)
            else:
                tags = [_read_tags(entries, row) for row, entries in enumerate(lists)]
        wording = Wording(first_row=lambda tag: next(row for row, some in enumerate(tags) if tag in some))
        self._find_classes([*chain.from_iterable(tags)], wording, are_tags=True)
        return tags

    def encode(self) -> tuple[list[pb.Tags], int]:
        names, rows = self._names({*chain.from_iterable(self._labels)}), list(map(tuple, self._labels))
        messages = {tags: pb.Tags(names=[names[tag] for tag in tags]) for tags in set(rows)}
        longest = max((message.ByteSize() for message in messages.values()), default=0)
        return [messages[tags] for tags in rows], longest + _ROW_BYTES

    def number_columns(self, count: int, is_job: bool) -> None:
        """A rare tag comes late in any loop. Tag 0 shows that the numbers are those of the columns."""
        super().number_columns(count, is_job or 0 in self.classes)

    def predictions(self, pool: PoolLists, classes: Sequence[Label]) -> NDArray[np.object_]:
        tags = class_array(classes)[pool.get("tags", [])].tolist()
        return _objects(_split(tags, pool.get("tag_counts", np.empty(0, np.int64))))

    def suggestions(self, picks: Sequence[pb.Pick], classes: Sequence[Label]) -> NDArray[np.object_]:
        return _objects([[classes[at] for at in pick.suggested_tags] for pick in picks])

    def _are_indicator_rows(self, rows: Iterable[Any], lists: list[list[Any]]) -> bool:
        """Lists of 0 and 1 are the rows of a matrix, unless they read as tags, each once and in order."""
        cells = [*chain.from_iterable(lists)]
        are_numbers = all(isinstance(cell, int | float | np.number | np.bool_) for cell in cells)
        if not cells or not are_numbers or any(isinstance(row, Set) for row in rows):
            return False
        if not {cell for cell in set(cells) if not is_gap(cell)} <= {-1, 0, 1}:
            return False
        if any(len(set(entries)) < len(entries) for entries in lists):
            return True
        width, *other_widths = set(map(len, lists))
        if other_widths or (width != 2 if self._declared is None else width != len(self._declared)):
            return False
        may_be_tags = self._declared is None or all(self._classes.position(at) is not None for at in (0, 1))
        return isinstance(cells[0], bool) or not (may_be_tags and all(entries == [0, 1] for entries in lists))

    def _from_matrix(self, matrix: NDArray[Any], header: list[Any] | None) -> list[list[Label]]:
        """Its columns are the classes, unless those are declared."""
        if matrix.ndim != 2:
            raise InvalidInput("labels", f"a 0/1 matrix must be rows x tags, not shape {matrix.shape}")
        columns = self._column_tags(matrix.shape[1], header)
        if matrix.dtype.kind not in "biuf":
            cells = np.ndenumerate(matrix)
            numbers = [as_number("labels", cell, row, (header or columns)[at]) for (row, at), cell in cells]
            matrix = np.reshape(numbers, matrix.shape)
        rows, at = np.nonzero(matrix)
        for bad in np.flatnonzero(matrix[rows, at] != 1)[:1]:
            row, column, cell = rows[bad], at[bad], matrix[rows[bad], at[bad]]
            problem = (
                MISSING if np.isnan(cell) else "{place} is {value}, but a matrix of tags holds only 0 and 1"
            )
            column = str(header[column]) if header else column
            raise InvalidInput("labels", problem, row=row, column=column, value=f"{cell:g}")
        if self._declared is None:
            self._declared = columns
        return _split(class_array(columns)[at].tolist(), np.bincount(rows, minlength=len(matrix)))

    def _column_tags(self, width: int, header: list[Any] | None) -> list[Label]:
        numbers: list[Label] = list(range(width))
        if header is None or header == numbers:
            if self._declared is not None and len(self._declared) != width:
                problem = (
                    f"has {width} columns for {len(self._declared)} classes; a 0/1 matrix has one for each"
                )
                raise InvalidInput("labels", problem)
            return self._declared or numbers
        named = read_labels("labels", header)
        for name in (name for name, count in Counter(named).items() if count > 1):
            raise InvalidInput("labels", "{place} appears twice", column=str(name))
        for name in (name for name in named if self._declared and self._classes.position(name) is None):
            raise InvalidInput("labels", "{place} is not in `classes`", column=str(name))
        return named


def _is_list(cell: Any) -> bool:
    return (
        isinstance(cell, Iterable)
        and not isinstance(cell, str | bytes | Mapping)
        and getattr(cell, "ndim", 1) > 0
    )


def _is_indicator_array(rows: Any) -> bool:
    """An array of ints may instead list each row's tags, if it has larger numbers and no row repeats one."""
    if (
        not isinstance(rows, np.ndarray)
        or rows.ndim < 2
        or rows.dtype.kind not in "biuf"
        or not rows.shape[1]
    ):
        return False
    return rows.dtype.kind in "bf" or rows.max(initial=0) <= 1 or not np.diff(np.sort(rows)).all()


def _entries(cell: Any, row: int) -> list[Any]:
    if is_gap(cell):
        raise InvalidInput("labels", f"{MISSING}, or give [] for a row that has no tag", row=row)
    if not _is_list(cell):
        problem = "{place} is {value}, but a row's tags must be a list, even of one tag or of none"
        shown = cell.item() if isinstance(cell, np.generic) else cell
        raise InvalidInput("labels", problem, row=row, value=f"{shown!r:.60}")
    return as_list("labels", cell) if hasattr(cell, "__array__") else list(cell)


def _stacked(lists: list[list[Any]]) -> NDArray[np.float64]:
    width = len(lists[0])
    for row in (row for row, entries in enumerate(lists) if len(entries) != width):
        problem = f"{{place}} of this 0/1 matrix has {len(lists[row])} columns, but row 0 has {width}"
        raise InvalidInput("labels", problem, row=row)
    return np.array(lists, np.float64)


def _read_tags(entries: list[Any], row: int) -> list[Label]:
    tags = []
    for entry in entries:
        try:
            tag = as_label(entry)
        except ValueError:
            tag = None
        if tag is None:
            problem = "{place} has {value}, but a tag is a name or a whole number"
            raise InvalidInput("labels", problem, row=row, value=f"{entry!r:.60}")
        tags.append(tag)
    return list(dict.fromkeys(tags))


def _split(tags: list[Label], counts: NDArray[np.integer[Any]]) -> list[list[Label]]:
    return [tags[start:stop] for start, stop in pairwise([0, *counts.cumsum().tolist()])]


def _objects(lists: list[list[Label]]) -> NDArray[np.object_]:
    """One list a row, even where all are of one length."""
    return np.fromiter(lists, object, len(lists))
