"""Taking filled sheets back: the labels so far, their receipts, and the rows that are still out."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from querypick.common.phrases import quoted
from querypick.files.cells import as_text
from querypick.files.dataset import Dataset, read_ids, read_labels
from querypick.files.errors import FileError
from querypick.files.reading.formats import read_table
from querypick.files.reading.text import format_of
from querypick.files.rounds.keys import KEY_COLUMN, RowKeys
from querypick.files.table import OWN_PREFIX, RECEIPT_COLUMN, ReadOptions, Table

RANK_COLUMN = f"{OWN_PREFIX}rank"
ROUND_COLUMN = f"{OWN_PREFIX}known_labels"
"""How many labels were known when a row was picked. Rows with the same count are of one round."""


@dataclass(frozen=True)
class Answer:
    """One person's label for a row of the source."""

    row: int
    label: str
    where: str


@dataclass(frozen=True)
class Sheet:
    """What was taken from one sheet."""

    path: Path
    new_labels: int
    blank: frozenset[int]


@dataclass(kw_only=True)
class Labeling:
    labels: list[str | None]
    """The source's labels together with those of the sheets. Of several votes, the first."""
    pending: set[int] = field(default_factory=set)
    """Rows that a sheet leaves blank. They count as out for labeling, and are not picked again."""
    receipts: dict[int, str] = field(default_factory=dict)
    """For the labeled and pending rows that were picked toward a goal."""
    latest: frozenset[int] = frozenset()
    """Rows that were labeled in the last round. A sheet without `ROUND_COLUMN` is a round of its own."""
    latest_round: float | None = None
    """The value of `ROUND_COLUMN` that the rows of `latest` share."""
    origins: dict[int, str] = field(default_factory=dict)
    """Where each label stands that is not from the source's label column."""
    rounds: dict[int, float] = field(default_factory=dict)
    """The value of `ROUND_COLUMN` for each label whose sheet states it."""
    sheets: list[Sheet] = field(default_factory=list)
    further: list[Answer] = field(default_factory=list)
    """Votes on rows that already had one."""

    def votes(self) -> dict[int, Counter[str]]:
        votes = {row: Counter([label]) for row, label in enumerate(self.labels) if label is not None}
        for answer in self.further:
            votes[answer.row][answer.label] += 1
        return votes

    def of_last_rounds(self, count: int) -> set[int]:
        """The rows with a receipt that may be of the last `count` rounds with a label."""
        first = min(sorted(set(self.rounds.values()), reverse=True)[:count], default=math.inf)
        return {row for row in self.receipts if self.rounds.get(row, math.inf) >= first} if count else set()


def read_sheet(path: Path, label: str, options: ReadOptions) -> Table:
    """Read a filled sheet, whose layout owes nothing to the source's. JSON is written as UTF-8."""
    is_json = format_of(path) in (".json", ".jsonl", ".ndjson")
    return read_table(path, label, ReadOptions() if is_json else ReadOptions(encoding=options.encoding))


def take_back(
    dataset: Dataset, sheets: Sequence[Table], vote_columns: Sequence[str] | None = None
) -> Labeling:
    """Add the labels of filled sheets to the source's own.

    Two labels for one row must agree. With `vote_columns`, even none, they are votes instead.
    """
    table, reader = dataset.table, _Reader(dataset, takes_votes=vote_columns is not None)
    for name in vote_columns or ():
        for row, label in enumerate(read_labels(table, dataset.kind, dataset.options, [name])):
            if label is not None:
                reader.add(Answer(row, label, f"{table.where(row)}, column {quoted(name)}"))
    for sheet in sheets:
        reader.add_sheet(sheet)
    labeling, further = reader.labeling, reader.labeling.further
    dataset.kind.check(
        [*labeling.labels, *(answer.label for answer in further)],
        dataset.classes,
        lambda at: reader.origin(at) if at < len(table) else further[at - len(table)].where,
    )
    labeling.pending = {row for row in labeling.pending if labeling.labels[row] is None}
    return labeling


class _Reader:
    def __init__(self, dataset: Dataset, *, takes_votes: bool) -> None:
        self._dataset, self._takes_votes, self._keys = dataset, takes_votes, RowKeys(dataset)
        # A merged copy has the receipts of its label column, and so knows which of its rows are out.
        receipts = _receipts(dataset.table) if dataset.kind.is_in(dataset.table) else {}
        self.labeling = Labeling(labels=list(dataset.labels), pending=set(receipts), receipts=receipts)

    def origin(self, row: int) -> str:
        return self.labeling.origins.get(row) or self._dataset.table.where(row)

    def add(self, answer: Answer, *, may_be_merged: bool = False) -> bool:
        """Whether it is the row's first label."""
        labeling, row = self.labeling, answer.row
        if (known := labeling.labels[row]) is None:
            labeling.labels[row], labeling.origins[row] = answer.label, answer.where
        elif known != answer.label and not self._takes_votes:
            votes = ", or let `querypick review` count them as votes" * self._dataset.kind.is_one_class
            raise FileError(
                f"{answer.where} says {quoted(answer.label)}, but {self.origin(row)} says {quoted(known)} "
                f"for the same sample; correct one of them{votes}"
            )
        elif known == answer.label and may_be_merged and row not in labeling.origins:
            labeling.origins[row] = answer.where  # the source has it from this sheet, so it is one vote
        else:
            labeling.further.append(answer)
        return known is None

    def add_sheet(self, sheet: Table) -> None:
        dataset, labeling = self._dataset, self.labeling
        given = read_labels(sheet, dataset.kind, dataset.options)
        rows, receipts, is_keyed = self._source_rows(sheet), _receipts(sheet), bool(sheet.find(KEY_COLUMN))
        # A ranked file or a tool's export holds the whole pool, and most of it was never looked at.
        is_batch = is_keyed and not sheet.find(RANK_COLUMN)
        added, blank = set(), set()
        for at, (row, label) in enumerate(zip(rows, given, strict=True)):
            # A row that was picked twice keeps the receipt that came with its label.
            if at in receipts and (labeling.labels[row] is None or row not in labeling.receipts):
                labeling.receipts[row] = receipts[at]
            if label is None:
                if is_batch or at in receipts:
                    blank.add(row)
            elif self.add(Answer(row, label, sheet.where(at)), may_be_merged=is_keyed):
                added.add(row)
        labeling.pending |= blank
        labeling.sheets.append(Sheet(sheet.path, len(added), frozenset(blank)))
        if rounds := {rows[at]: count for at, count in _rounds(sheet).items() if given[at] is not None}:
            labeling.rounds |= rounds
            if labeling.latest_round is not None:
                rounds = dict.fromkeys(labeling.latest, labeling.latest_round) | rounds
            labeling.latest_round = max(rounds.values())
            labeling.latest = frozenset(
                row for row, count in rounds.items() if count == labeling.latest_round
            )
        elif added:
            labeling.latest, labeling.latest_round = frozenset(added), None

    def _source_rows(self, sheet: Table) -> list[int]:
        dataset = self._dataset
        if (column := sheet.find(KEY_COLUMN)) is not None:
            return self._keys.locate(sheet, column)
        if dataset.ids is None or dataset.id_column is None:
            raise FileError(
                f"{sheet.path} has no column {KEY_COLUMN}; restore it, or name with --id a column of ids "
                "that both files have"
            )
        rows = {value: row for row, value in enumerate(dataset.ids)}
        ids = read_ids(sheet, sheet.require(dataset.id_column, "--id"))
        for at, value in enumerate(ids):
            if value not in rows:
                raise FileError(
                    f"{sheet.where(at)}: {dataset.table.path} has no row with the id {quoted(value)}"
                )
        return [rows[value] for value in ids]


def _receipts(table: Table) -> dict[int, str]:
    if (column := table.find(RECEIPT_COLUMN)) is None:
        return {}
    return {at: text for at, text in enumerate(as_text(table.cells[column]).tolist()) if text}


def _rounds(sheet: Table) -> dict[int, float]:
    """The round of each row of a sheet that states one."""
    if (column := sheet.find(ROUND_COLUMN)) is None:
        return {}
    counts = pd.to_numeric(as_text(sheet.cells[column]), errors="coerce").tolist()
    return {at: count for at, count in enumerate(counts) if pd.notna(count)}
