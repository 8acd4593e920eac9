"""Whatever the caller passes as the pool and as labeled rows, as a source and a block."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from dask.array import Array
from dask.base import is_dask_collection

from querypick.common.arrays import as_array
from querypick.common.errors import InvalidInput
from querypick.common.labels import Label
from querypick.distributed.partitions.blocks import Block, Place, Source, as_floats
from querypick.distributed.partitions.columns import Columns
from querypick.distributed.partitions.dask_collections import from_arrays, from_frame, to_arrow
from querypick.distributed.partitions.parquet import from_parquet
from querypick.strategies import Run


def open_source(pool: Any, wanted: Columns, probabilities: Any, ids: Any, client: Any, run: Run) -> Source:
    if isinstance(probabilities if pool is None else pool, Array):
        if wanted.names or wanted.ignore or wanted.types:
            raise InvalidInput("pool", "an array has no named columns; pass `labeled` and `labels` beside it")
        return from_arrays(pool, probabilities, ids)
    if not isinstance(pool, Path) and not (is_dask_collection(pool) and hasattr(pool, "columns")):
        problem = f"must be a Dask array, a Dask data frame or a folder, not {type(pool).__name__}"
        raise InvalidInput("pool", problem)
    for field, name in (("probabilities", probabilities), ("ids", ids)):
        if not isinstance(name, str | None):
            raise InvalidInput(field, "must be a column's name, since the pool is a table")
    wanted = replace(wanted, probabilities=probabilities, ids=ids)
    return from_parquet(pool, wanted, run) if isinstance(pool, Path) else from_frame(pool, wanted, client)


def labeled_block(labeled: Any, values: list[Label], source: Source, *, has_features: bool) -> Block | None:
    if labeled is None and not has_features:
        labeled = np.empty((len(values), 0))
    if (rows := 0 if labeled is None else len(labeled)) != len(values):
        raise InvalidInput("labels", f"there are {len(values)} labels, but `labeled` has {rows} rows")
    if not values:
        return None
    place, every_row, is_table = Place("labeled"), np.ones(rows, bool), source.column_types is not None
    if source.features == []:
        labeled = np.empty((rows, 0))
    elif isinstance(labeled, pd.DataFrame) and source.features is not None:
        columns = Columns(features=source.features, is_table=is_table)
        block = columns.block(to_arrow(labeled, source.features, "labeled"), place)
        return replace(block, labeled=every_row, labels=values)
    elif is_table:
        raise InvalidInput("labeled", "must be a pandas frame, since the pool's columns have types")
    matrix = as_array(labeled)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InvalidInput("labeled", f"must be rows of numbers, not {matrix.dtype} of shape {matrix.shape}")
    return Block(place=place, features=as_floats(matrix), labeled=every_row, labels=values)
