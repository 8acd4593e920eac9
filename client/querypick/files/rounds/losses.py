"""What would be lost if one table took another's place.

Both are read from disk in the same way, so a format's own spelling of a value is never taken for a change.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from querypick.common.phrases import counted, listed, quoted
from querypick.files.cells import as_text
from querypick.files.dataset import read_labels
from querypick.files.errors import FileError
from querypick.files.labels import LabelKind
from querypick.files.rounds.filled import read_sheet
from querypick.files.rounds.keys import KEY_COLUMN, XLSX_DIGITS, comparable, edited_rows, fingerprints
from querypick.files.table import OWN_PREFIX, ReadOptions, Table
from querypick.files.writing.workbook import users_worksheets

_RENAME = "choose another name"


@dataclass(frozen=True)
class Losses:
    kind: LabelKind
    id_column: str | None
    options: ReadOptions
    result_columns: Sequence[str]
    source: Table | None
    """The table that the run has read, once it has."""

    def of_replacing(self, path: Path, draft: Path | None) -> str | None:
        """The loss and its remedy, to follow the word "it", or None if nothing would be lost.

        Without a draft, as much as can be told of a new file that has no labels.
        """
        try:
            old = read_sheet(path, self.kind.names[0], self.options)
            if old.names == list(self.result_columns):
                return None
            if path.suffix.lower() == ".xlsx" and len(names := users_worksheets(path)) > 1:
                return f"has the worksheets {listed(names)}, and the new file has one; {_RENAME}"
            labels = self._labels(old)
            if count := sum(label is not None for label in labels):
                if old.find(KEY_COLUMN):
                    use = "" if self.result_columns else f", and pass --filled {path} to use its labels"
                    return f"is a filled sheet with {counted(count, 'label')}; {_RENAME}{use}"
                if draft is None:
                    return f"holds {counted(count, 'label')} that the new file lacks; {_RENAME}"
            if draft is None:
                return self._lost_columns(old, self.result_columns) if self.result_columns else None
            if self.source is not None and old.find(KEY_COLUMN) and not self.result_columns:
                # An unfilled sheet may show other rows than the new one. What was typed into it counts.
                return self._compare(old, labels, self.source)
            return self._compare(old, labels, read_sheet(draft, self.kind.names[0], self.options))
        except FileError as error:
            return f"may hold someone's labels and cannot be checked ({error}); {_RENAME}"

    def _labels(self, table: Table) -> list[str | None]:
        return read_labels(table, self.kind, self.options) if self.kind.is_in(table) else [None] * len(table)

    def _filled_columns(self, table: Table) -> dict[str, int]:
        """The user's columns, the label apart, with how many cells of each are filled."""
        labels = set(map(table.find, self.kind.names))
        names = [name for name in table.names if name not in labels and not name.startswith(OWN_PREFIX)]
        return {name: count for name in names if (count := int((as_text(table.cells[name]) != "").sum()))}

    def _lost_columns(self, old: Table, kept: Sequence[str]) -> str | None:
        lost = {name: count for name, count in self._filled_columns(old).items() if name not in kept}
        if not lost:
            return None
        return (
            f"has {counted(sum(lost.values()), 'filled cell')} in {counted(len(lost), 'column')} "
            f"that the new file lacks ({listed(list(lost))}); {_RENAME}"
        )

    def _compare(self, old: Table, labels: list[str | None], new: Table) -> str | None:
        shared = {name: own for name in self._filled_columns(old) if (own := new.find(name)) is not None}
        if loss := self._lost_columns(old, list(shared)):
            return loss
        before = old.cells[list(shared)]
        after = new.cells[list(shared.values())].set_axis(list(shared), axis=1)
        new_labels = self._labels(new) if any(labels) else [None] * len(new)
        ids = None if self.id_column is None else old.find(self.id_column)
        partners = _pair_rows(before, labels, after, new_labels, ids if ids in shared else None)
        changed = _changed_cells(before, after, partners)
        if key_column := old.find(KEY_COLUMN):
            # A row that still fits its key is a mere copy, even if the source has changed since.
            changed = changed[edited_rows(old, key_column, list(shared))]
        lost = [
            row
            for row, (label, partner) in enumerate(zip(labels, partners, strict=True))
            if label is not None and (partner < 0 or new_labels[partner] != label)
        ]
        if lost:
            return (
                f"holds {counted(len(lost), 'label')} that the new file lacks or changes, first in "
                f"{old.place(lost[0])}; pass every earlier sheet with --filled, or {_RENAME}"
            )
        if count := int(changed.to_numpy().sum()):
            row = changed.any(axis=1).idxmax()
            return (
                f"has {counted(count, 'filled cell')} that the new file lacks or changes, first in "
                f"{old.place(row)}, column {quoted(changed.loc[row].idxmax())}; {_RENAME}"
            )
        return None


def _pair_rows(
    old: pd.DataFrame,
    old_labels: Sequence[str | None],
    new: pd.DataFrame,
    new_labels: Sequence[str | None],
    id_column: str | None,
) -> list[int]:
    """For each old row, a new row of its own that stands for the same sample, or -1."""
    old_cells, new_cells = fingerprints(old, XLSX_DIGITS), fingerprints(new, XLSX_DIGITS)
    likenesses: list[tuple[Sequence[Hashable], Sequence[Hashable]]] = [
        # Among identical rows, those with the same label belong together.
        (list(zip(old_cells, old_labels, strict=True)), list(zip(new_cells, new_labels, strict=True))),
        (old_cells, new_cells),
        # A row that has gained a cell is known by its id or its place. Every other cell is compared later.
        (range(len(old)), range(len(new)))
        if id_column is None
        else (as_text(old[id_column]).tolist(), as_text(new[id_column]).tolist()),
    ]
    partners = [-1] * len(old)
    for old_marks, new_marks in likenesses:
        free = defaultdict(list)
        for row in sorted(set(range(len(new))).difference(partners), reverse=True):
            free[new_marks[row]].append(row)
        for row, mark in enumerate(old_marks):
            if partners[row] < 0 and free.get(mark):
                partners[row] = free[mark].pop()
    return partners


def _changed_cells(old: pd.DataFrame, new: pd.DataFrame, partners: Sequence[int]) -> pd.DataFrame:
    """A mask of the filled cells of `old` that their row's partner does not have."""
    changed = {}
    for name in old.columns:
        before = comparable(old[name], XLSX_DIGITS).to_numpy(object)
        after = np.append(comparable(new[name], XLSX_DIGITS).to_numpy(object), "")[list(partners)]
        changed[name] = (before != "") & (before != after)
    return pd.DataFrame(changed, index=range(len(old)), dtype=bool)
