"""Dask arrays and data frames as partitions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from dask.array import Array, from_array
from dask.delayed import delayed
from dask.task_spec import List, TaskRef
from fsspec import get_fs_token_paths  # type: ignore[import-untyped]

from querypick.common.arrays import as_array
from querypick.common.errors import InvalidInput
from querypick.distributed.partitions.blocks import (
    BadPartition,
    Block,
    Partition,
    Place,
    Source,
    Tally,
    as_floats,
    block_rows,
)
from querypick.distributed.partitions.columns import Columns, Kind, kind_of

_HIVE_NULL = "=__HIVE_DEFAULT_PARTITION__/"


@dataclass(frozen=True)
class _Chunk(Partition):
    """Its data is a chunk each of features, probabilities and ids."""

    start: Place
    rows: float  # NaN if Dask does not know

    def known_tally(self) -> Tally | None:
        return None if np.isnan(self.rows) else Tally(int(self.rows), int(self.rows))

    def tally(self, data: Any) -> Tally:
        rows = next(chunk for chunk in data if chunk is not None).shape[0]
        return Tally(rows, rows)

    def blocks(self, data: Any) -> Iterator[Block]:
        features, given, ids = data
        rows = self.tally(data).rows
        if features is None:
            features = np.empty((rows, 0), np.float32)
        if not isinstance(features, np.ndarray) or np.ma.isMaskedArray(features):
            raise BadPartition(
                self.start.partition, f"is a {type(features).__name__}; chunks must be plain arrays"
            )
        step = block_rows(features.shape[1])
        for start in range(0, rows, step):
            span, place = slice(start, start + step), self.start.plus(start)
            values = as_floats(features[span])
            own = np.arange(len(values))
            yield Block(
                place=place,
                features=values,
                labeled=np.zeros(len(values), bool),
                ids=None if ids is None else np.asarray(ids[span]),
                probabilities=None if given is None else place.probabilities(given[span], own, {}),
            )


@dataclass(frozen=True)
class _FramePartition(Partition):
    start: Place
    columns: Columns

    def tally(self, data: pd.DataFrame) -> Tally:
        if self.columns.label is None or not len(data):
            return Tally(len(data), len(data))
        return self.columns.tally(to_arrow(data, [self.columns.label], self.start.partition), self.start)

    def blocks(self, data: pd.DataFrame) -> Iterator[Block]:
        def block(start: int, rows: int) -> Block:
            table = to_arrow(data.iloc[start : start + rows], self.columns.names, self.start.partition)
            return self.columns.block(table, self.start.plus(start))

        step = block_rows(block(0, 1).features.shape[1]) if len(data) else 1
        return (block(start, step) for start in range(0, len(data), step))


def to_arrow(frame: pd.DataFrame, names: Sequence[str], partition: str) -> Any:
    columns = {}
    own_names = {str(name): name for name in frame.columns}
    for name in names:
        if name not in own_names:
            raise BadPartition(partition, "has no {place}", column=name)
        try:
            columns[name] = pa.array(frame[own_names[name]], from_pandas=True)
        except pa.ArrowException as error:
            raise BadPartition(
                partition, "{place} mixes types: {value}", column=name, value=str(error)
            ) from None
    return pa.table(columns)


def from_arrays(features: Any, probabilities: Any, ids: Any) -> Source:
    """The first of `features` and `probabilities` that is given sets the partitions."""
    given = {"pool": features, "probabilities": probabilities, "ids": ids}
    lead = features if features is not None else probabilities
    rows = lead.chunks[0]
    graph: dict[Any, Any] = {}
    chunks = [
        [None] * len(rows)
        if array is None
        else _add_tasks(graph, _aligned(name, array, lead).to_delayed().ravel())
        for name, array in given.items()
    ]
    partitions = [_Chunk(Place(f"partition {number}"), count) for number, count in enumerate(rows)]
    return Source(partitions, [List(*each) for each in zip(*chunks, strict=True)], graph=graph)


def columns_in_order(frame: Any, order: list[int] | None) -> Any:
    """A frame of numbers as an array, which is a Dask array if it is a Dask frame."""
    array = frame.to_dask_array(lengths=True) if hasattr(frame, "to_dask_array") else np.asarray(frame)
    return array if order is None else array[:, order]


def _add_tasks(graph: dict[Any, Any], parts: Sequence[Any]) -> list[TaskRef]:
    """The parts of one collection share a graph. Taking it once keeps a pass linear in the partitions."""
    graph.update(parts[0].dask)
    return [TaskRef(part.key) for part in parts]


def _aligned(field: str, given: Any, lead: Any) -> Any:
    if isinstance(given, str):
        raise InvalidInput(field, "names a column, but the pool is an array; pass an array beside it")
    array: Any = given if isinstance(given, Array) else from_array(as_array(given))  # type: ignore[no-untyped-call]
    if field == "ids" and array.ndim != 1:
        raise InvalidInput(field, f"must have one entry for each row, but its shape is {array.shape}")
    if field != "ids" and (array.ndim != 2 or not array.shape[1] or array.dtype.kind not in "biuf"):
        raise InvalidInput(field, f"must be rows of numbers, not {array.dtype} of shape {array.shape}")
    if given is lead:
        return array.rechunk({1: -1})
    if np.isnan(array.shape[0] + lead.shape[0]):
        raise InvalidInput(field, "cannot be lined up with the pool; call compute_chunk_sizes() on both")
    if len(array) != len(lead):
        raise InvalidInput(field, f"has {len(array):,} rows, but the pool has {len(lead):,}")
    return array.rechunk((lead.chunks[0], *array.shape[1:]))


def from_frame(frame: Any, wanted: Columns, client: Any) -> Source:
    frame = _with_typed_folders(frame)
    kinds = {str(name): _kind(dtype) for name, dtype in frame.dtypes.items()}
    if len(kinds) < len(frame.columns):
        raise InvalidInput("pool", "has two columns of one name")
    kinds |= _object_kinds(frame, client)
    columns = wanted.resolve(kinds, "pool")
    graph: dict[Any, Any] = {}
    data = _add_tasks(graph, frame.to_delayed())
    partitions = [_FramePartition(Place(f"partition {number}"), columns) for number in range(len(data))]
    return replace(columns.source(partitions, data, kinds, wanted.features is None), graph=graph)


def _object_kinds(frame: Any, client: Any) -> dict[str, Kind]:
    """A column of objects may hold lists, or strings and dates. Its first filled cell tells."""
    names = [name for name, dtype in frame.dtypes.items() if pd.api.types.is_object_dtype(dtype)]
    kinds: dict[str, Kind] = {}
    with suppress(Exception):  # the first pass meets the same failure, and names its partition
        for part in frame[names].to_delayed() if names else ():
            if (found := client.compute(delayed(_first_kinds)(part)).result()) is not None:
                kinds = found
                break
    return kinds


def _first_kinds(part: pd.DataFrame) -> dict[str, Kind] | None:
    if not len(part):
        return None
    firsts = {str(name): cells.dropna().head(1).tolist() for name, cells in part.items()}
    return {name: kind_of(pa.array(first).type) for name, first in firsts.items()}


def _with_typed_folders(frame: Any) -> Any:
    """Dask fails on a hive folder of nulls, so that `read_parquet` is made again with the folders' types."""
    from dask.dataframe import read_parquet  # slow to import, and a folder or an array has no use for it
    from pyarrow.dataset import dataset

    for read in [step for step in frame.expr.walk() if hasattr(step, "parquet_file_extension")]:
        options = dict(read.operand("kwargs") or {})
        for name in signature(read_parquet).parameters.keys() - {"kwargs"}:
            with suppress(ValueError):  # not every parameter is kept
                options[name] = read.operand(name)
        store, paths = options["filesystem"], np.ravel(options["path"]).tolist()
        suffixes = options["parquet_file_extension"] or ""
        if isinstance(store, str):
            store, _, paths = get_fs_token_paths(paths, storage_options=options["storage_options"])
        files = [file for path in paths for file in store.find(str(path)) if file.endswith(suffixes)]
        if any(_HIVE_NULL in file for file in files):
            found = dataset(files, filesystem=store, partitioning="hive").partitioning.schema
            typed = {**options.get("dataset", {}), "partitioning": {"flavor": "hive", "schema": found}}
            frame = type(frame)(
                frame.expr.substitute(read, read_parquet(**options | {"dataset": typed}).expr)
            )
    return frame


def _kind(dtype: Any) -> Kind:
    if isinstance(dtype, pd.ArrowDtype):
        return kind_of(dtype.pyarrow_dtype)
    if pd.api.types.is_object_dtype(dtype):
        return "list"
    return "number" if pd.api.types.is_numeric_dtype(dtype) else "cell"
