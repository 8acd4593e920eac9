"""What a call asks of a cluster, and the checks that a matrix and a table share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from querypick.common.errors import InvalidInput, LimitExceeded
from querypick.common.labels import Label, Wording, doubtful_labels
from querypick.distributed.cluster import Cluster
from querypick.distributed.partitions.blocks import BadPartition, Block, Place
from querypick.distributed.partitions.labels import LabelKind
from querypick.engine import Query
from querypick.engine.checks import checked_rows
from querypick.strategies import Run
from querypick.strategies.numerics.arrays import Indices, Labels
from querypick.strategies.targets import target_of
from querypick.strategies.targets.base import Target

MAX_COVERED_ROWS = 250_000  # labeled and pending rows go to every worker

# How many numbers a row has in each list, in its features and in its probabilities, and where that was seen.
Widths: TypeAlias = dict[str, tuple[int, Place]]


@dataclass
class Job:
    cluster: Cluster
    query: Query
    given: Block | None  # labeled rows from outside the pool
    label_kind: LabelKind
    declared: Sequence[Label] | None  # the classes
    wording: Wording
    run: Run  # has no callbacks, since it travels
    exclude: Indices = field(init=False)
    pending: Indices = field(init=False)

    def __post_init__(self) -> None:
        rows, unlabeled = self.cluster.total
        self.exclude = checked_rows(self.query.exclude, "exclude", rows)
        self.pending = checked_rows(self.query.pending, "pending", rows)
        hint = "a row counts as unlabeled when its label is empty"
        if not unlabeled:
            raise InvalidInput("pool", f"every row has a label; {hint}" if rows else "has no rows")
        covered = rows - unlabeled + len(self.pending) + (len(self.given.labels) if self.given else 0)
        if covered > MAX_COVERED_ROWS:
            problem = (
                f"{covered:,} rows are labeled or pending, and the limit is {MAX_COVERED_ROWS:,}; {hint}"
            )
            raise LimitExceeded("labeled rows", problem)

    @property
    def target(self) -> Target:
        return target_of(self.query)

    def encode(
        self, labels: list[Label], rows: Indices, columns: int
    ) -> tuple[list[Label], Labels, list[str]]:
        """The classes, the labels for the engine, and warnings. `columns` are those of the probabilities."""
        column = self.cluster.source.label
        try:
            classes, encoded = self.label_kind.encode(
                labels, self.declared, columns, self.wording, bool(column)
            )
        except InvalidInput as error:
            raise self.among_labeled(error, rows, column) from None
        return classes, encoded, doubtful_labels(classes, self.wording) if self.declared is None else []

    def among_labeled(self, error: InvalidInput, rows: Indices, column: int | str | None) -> InvalidInput:
        """Moves an error from the list of all labeled `rows` to its partition, or to the caller's list."""
        in_pool = self.cluster.total.rows - self.cluster.total.unlabeled
        if error.row is not None and error.row >= in_pool:
            return error.at(error.row - in_pool, error.column)
        return self.in_partition(error, rows, column)

    def in_partition(self, error: InvalidInput, rows: Indices, column: int | str | None) -> InvalidInput:
        """Moves an error from a list of these rows of the pool."""
        if error.row is None:
            return error
        name, row = self.cluster.place(int(rows[error.row]))
        return BadPartition(name, error.problem, row=row, column=column, value=error.value)


def labeled_indices(block: Block) -> Indices:
    return block.before.rows + np.flatnonzero(block.labeled)


def widths_of(block: Block) -> Widths:
    widths = {f"column {name!r:.80}": length for name, length in block.lengths.items() if length}
    widths["features"] = block.features.shape[1]
    if block.probabilities is not None:
        widths["probabilities"] = block.probabilities.shape[1]
    return {name: (width, block.place) for name, width in widths.items()}


def merged_widths(parts: Sequence[Widths]) -> Widths:
    """Refuses parts that disagree."""
    widths: Widths = {}
    for name, (width, place) in (entry for part in parts for entry in part.items()):
        usual, seen = widths.setdefault(name, (width, place))
        if width != usual:
            raise place.fault(0, None, f"has {width} numbers in {name}, but {seen.partition} has {usual}")
    return widths
