"""A label for every row, written by the workers: people's where there is one, and else the model's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from querypick.common.errors import InvalidInput
from querypick.common.label_cells import CONFIDENCE_COLUMN, INTERVAL_COLUMNS, MODEL, PERSON, SOURCE_COLUMN
from querypick.common.labels import Label, name_of
from querypick.distributed.partitions.blocks import Block
from querypick.distributed.partitions.cells import as_frame
from querypick.distributed.partitions.labels import LabelKind
from querypick.distributed.selection.output import Output
from querypick.distributed.selection.pool import Context, PartitionedPool, Rows
from querypick.engine.calls.identity import hash_rows
from querypick.engine.calls.request import copy_labels, usual_label
from querypick.engine.goals.ledger import hash_texts
from querypick.strategies.numerics.arrays import Hashes, Labels
from querypick.strategies.targets.base import Predictions

ROW_COLUMN = "querypick_row"


def predictions_output(label: str | None, ids: str | None) -> Output:
    own = (ROW_COLUMN, SOURCE_COLUMN, CONFIDENCE_COLUMN, *INTERVAL_COLUMNS)
    return Output("out", "predictions", (*_names(label, ids), *own))


def write_predictions(pool: PartitionedPool, kind: LabelKind, folder: Path) -> None:
    if not len(pool.labels) and not pool.context.subpool(pool.preview).has_model:
        raise InvalidInput("labels", "there is nothing to predict from; label some rows first")
    source = pool.cluster.source
    names = _names(source.label, source.ids)
    labeler = _Labeler(
        pool.context.for_workers(), kind, pool.classes, pool.labels, pool.labeled_hashes, *names
    )
    predictions_output(*names).write(pool.cluster, partial(map, labeler.table), folder)


def _names(label: str | None, ids: str | None) -> tuple[str, str]:
    """Of the output's columns of labels and of ids."""
    return label or ("querypick_label" if ids == "label" else "label"), ids or "id"


@dataclass(frozen=True)
class _Labeler:
    context: Context
    kind: LabelKind
    classes: Sequence[Label]
    labels: Labels
    labeled_hashes: Hashes
    label_name: str
    id_name: str

    def table(self, block: Block) -> Any:
        count, first = len(block.labeled), block.before.rows - block.before.unlabeled
        labels = np.empty((count, *self.labels.shape[1:]), self.labels.dtype)
        labels[block.labeled] = self.labels[first : first + len(block.labels)]
        confidence, intervals = np.ones(count), np.full((count, 2), np.nan)
        for rows in self.context.read([block]):
            own = rows.indices - block.before.rows
            found = self._predict(rows, block)
            labels[own] = found.labels
            confidence[own] = np.nan if found.doubts is None else 1 - found.doubts
            intervals[own] = np.nan if found.intervals is None else found.intervals
        columns: dict[str, Any] = {ROW_COLUMN: block.before.rows + np.arange(count)}
        if block.ids is not None:
            columns[self.id_name] = block.ids
        columns[self.label_name] = self.kind.column(labels, self.classes)
        columns[SOURCE_COLUMN] = pa.array([MODEL, PERSON]).take(block.labeled.astype(np.int8))
        if self.context.target.needs_tolerance:  # without one, a value is neither right nor wrong
            ends = (pa.array(end, from_pandas=True) for end in intervals.T)
            columns |= zip(INTERVAL_COLUMNS, ends, strict=True)
        else:
            columns[CONFIDENCE_COLUMN] = confidence.round(4)
        return pa.table(columns)

    def _predict(self, rows: Rows, block: Block) -> Predictions:
        part, target = self.context.subpool(rows), self.context.target
        found = target.predict(part.outputs, None) if part.has_model else usual_label(part, self.labels)
        assert found is not None
        if rows.probabilities is None:
            own = rows.indices - block.before.rows
            sent = block.features[own] if block.cells is None else as_frame(block.cells.take(own))
            names = hash_texts(list(map(name_of, self.classes)))
            copy_labels(target, found, hash_rows(sent, part.run), self.labeled_hashes, self.labels, names)
        return found
