"""The rows, labels and columns that a caller names, read into a prepared pool."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from querypick.common.arrays import column_names
from querypick.common.choices import Task
from querypick.common.class_columns import classes_of_columns
from querypick.common.errors import InvalidInput
from querypick.common.labels import Label, Wording
from querypick.distributed.cluster import Cluster
from querypick.distributed.partitions.blocks import MissingNumber
from querypick.distributed.partitions.columns import Columns
from querypick.distributed.partitions.dask_collections import columns_in_order
from querypick.distributed.partitions.labels import LABEL_KINDS
from querypick.distributed.partitions.sources import labeled_block, open_source
from querypick.distributed.selection.job import Job
from querypick.distributed.selection.pool import PartitionedPool
from querypick.distributed.selection.preparation import prepare_matrix
from querypick.distributed.selection.tables import TableOptions, prepare_table
from querypick.engine import Query
from querypick.engine.fallback import check_features
from querypick.strategies import Run


@dataclass(frozen=True)
class GivenRows:
    """The rows and labels, as the caller gave them."""

    pool: Any
    labeled: Any
    labels: Any
    wanted: Columns
    ids: Any
    probabilities: Any
    classes: Iterable[Label] | None
    wording: Wording

    @property
    def folder(self) -> Path | None:
        return Path(self.pool) if isinstance(self.pool, str | os.PathLike) else None

    def prepare(self, client: Any, query: Query, options: TableOptions, run: Run) -> PartitionedPool:
        kind, as_cells, probabilities = (
            self.wanted.label_kind,
            self.wanted.label is not None,
            self.probabilities,
        )
        values = [] if self.labels is None else kind.given(self.labels, as_cells=as_cells)
        declared = None if self.classes is None else kind.declared(self.classes, as_cells=as_cells)
        if (header := column_names(probabilities)) is not None:
            found, orders = classes_of_columns(values, declared, {"probabilities": header}, self.wording)
            declared = found.values or None
            probabilities = columns_in_order(probabilities, orders.get("probabilities"))

        def read(wanted: Columns) -> PartitionedPool:
            source = open_source(self.folder or self.pool, wanted, probabilities, self.ids, client, run)
            has_features = self.pool is not None and source.features != []
            if not has_features:
                check_features(query.strategy, "pool")
            given = labeled_block(self.labeled, values, source, has_features=has_features)
            job = Job(Cluster(client, source, run), query, given, kind, declared, self.wording, Run(run.seed))
            return prepare_matrix(job) if source.column_types is None else prepare_table(job, options, run)

        if self.labeled is not None and not isinstance(self.labeled, pd.DataFrame) and not self.wanted.types:
            return read(replace(self.wanted, is_table=False))
        try:
            return read(self.wanted)
        except MissingNumber:  # only a pass can tell that columns of numbers are not a matrix
            return read(replace(self.wanted, is_table=True))


def wanted_columns(
    label: str | None,
    blanks: Sequence[object],
    features: str | Sequence[str] | None,
    ignore: str | Sequence[str],
    types: Mapping[str, str] | None,
    task: Task,
) -> Columns:
    for name in (name for name, kind in (types or {}).items() if kind == "image"):
        raise InvalidInput("column_types", "Dask does not read images; pass their embeddings", column=name)
    return Columns(
        features=None if features is None else _names(features),
        label=label,
        ignore=_names(ignore),
        blanks=_names(blanks),
        label_kind=LABEL_KINDS[task],
        is_table=True if types else None,
        types=dict(types or {}),
    )


def _names(given: Any) -> list[str]:
    return [str(name) for name in (given if pd.api.types.is_list_like(given) else [given])]
