"""The entry point: from the caller's arguments to a source, a route and the picks."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from dask.array import Array
from dask.base import is_dask_collection

from distributed import default_client
from querypick.common.arrays import as_array, column_names
from querypick.common.choices import ClassifierName, Scaling
from querypick.common.class_columns import classes_of_columns
from querypick.common.errors import InvalidInput, LimitExceeded
from querypick.common.labels import Label, Wording
from querypick.common.results import BasePicks
from querypick.distributed.cluster import Cluster
from querypick.distributed.partitions.blocks import Block, Place, Source, as_floats
from querypick.distributed.partitions.columns import Columns
from querypick.distributed.partitions.dask_collections import (
    columns_in_order,
    from_arrays,
    from_frame,
    to_arrow,
)
from querypick.distributed.partitions.labels import WORDING, given_labels
from querypick.distributed.partitions.parquet import from_parquet
from querypick.distributed.selection.methods import SAMPLE_ROWS, SUPPORTED, choose
from querypick.distributed.selection.pool import Outcome, PartitionedPool
from querypick.distributed.selection.preparation import prepare
from querypick.distributed.selection.scores import drafting, write_scores
from querypick.engine import Query
from querypick.engine.checks import check_options
from querypick.engine.fallback import check_features
from querypick.strategies import STRATEGIES, Run, make_strategy
from querypick.strategies.run import single_threaded_blas

MAX_BATCH_SIZE = 100_000


@dataclass(frozen=True, eq=False, kw_only=True)
class PartitionedPicks(BasePicks):
    places: list[Place]  # each pick's file or partition, and its row in there
    features: list[str]  # the columns that were features; empty for an array
    pool_size: int  # of the unlabeled rows
    labels: list[Label]  # of each labeled row


def select(
    pool: Any,
    labeled: Any = None,
    labels: Any = None,
    *,
    client: Any = None,
    label: str | None = None,
    unlabeled_as: Sequence[object] = (),
    features: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] = (),
    ids: Any = None,
    probabilities: Any = None,
    classes: Iterable[Label] | None = None,
    strategy: str = "auto",
    params: Mapping[str, object] | None = None,
    batch_size: int = 10,
    exclude: Sequence[int] = (),
    pending: Sequence[int] = (),
    classifier: ClassifierName = "auto",
    scaling: Scaling = "auto",
    seed: int = 0,
    sample_size: int = SAMPLE_ROWS,
    scores: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool | Callable[[str, int, int], Any] = False,
    wording: Wording = WORDING,
) -> PartitionedPicks:
    """Pick the rows of a partitioned pool that are most worth labeling next.

    Arguments that are not listed here are those of the SDK's `Client.select`.

    Args:
        pool: A Dask array or data frame, or the path of a folder of Parquet files. None if `probabilities`
            is a Dask array and the strategy needs no features.
        labeled: Labeled rows from outside the pool, as an array or a pandas frame, with their `labels`.
        client: A `distributed.Client`; by default the current one. No cluster is ever started.
        label: The pool's column of labels. A row whose cell is empty, or one of `unlabeled_as`, is unlabeled.
        features: Columns of numbers or of lists of numbers. By default the one column of lists, or else all
            columns of numbers, apart from those in `ignore`.
        ids: A column's name, or for an array, an array with an entry for each row. So is `probabilities`,
            which beside an array may also be a frame whose columns are named after the classes.
        exclude: Rows never to return, numbered like the result's `indices`. So is `pending`.
        sample_size: About how many rows stand for the pool in a batch strategy's last choice.
        scores: A folder for every unlabeled row's score. With `overwrite`, it may hold earlier scores.
        progress: True to show it on standard error, or a function of (stage, done, total).
        wording: What messages about labels call the options, for a program that has its own.

    Raises:
        BadPartition: Its `field` is the partition, with `row` and `column` if a cell is at fault.
        InvalidInput: An argument is wrong. `BadPartition` is one of these.
        LimitExceeded: There are too many labeled rows, classes or picks.
        ClusterLost: The scheduler stopped. Workers may come and go.
    """
    if strategy not in SUPPORTED:
        problem = "does not run on partitions" if strategy in STRATEGIES else "is unknown"
        raise InvalidInput("strategy", f"{strategy!s:.60} {problem}; choose from {', '.join(SUPPORTED)}")
    query = Query(
        strategy=make_strategy(strategy, params),
        batch_size=batch_size,
        exclude=exclude,
        pending=pending,
        classifier=classifier,
        scaling=scaling,
    )
    _check_options(query, sample_size)
    client = _current_client() if client is None else client
    run = Run(seed, on_progress=_print_progress if progress is True else progress or None)
    folder = Path(pool) if isinstance(pool, str | os.PathLike) else None
    wanted = Columns(
        features=None if features is None else _names(features),
        label=label,
        ignore=_names(ignore),
        blanks=_names(unlabeled_as),
    )
    values = [] if labels is None else given_labels(labels, "labels", as_cells=label is not None)
    declared = None if classes is None else given_labels(classes, "classes", as_cells=label is not None)
    if (header := column_names(probabilities)) is not None:
        found, orders = classes_of_columns(values, declared, {"probabilities": header}, wording)
        declared = found.values or None
        probabilities = columns_in_order(probabilities, orders.get("probabilities"))
    with ExitStack() as stack:
        stack.enter_context(single_threaded_blas())
        draft = None if scores is None else stack.enter_context(drafting(Path(scores), folder, overwrite))
        source = _open(pool if folder is None else folder, wanted, probabilities, ids, run)
        has_features = pool is not None and source.features != []
        if not has_features:
            check_features(query.strategy, "pool")
        given = _labeled_block(labeled, values, source.features, has_features=has_features)
        prepared = prepare(Cluster(client, source, run), query, given, declared, wording, Run(seed))
        choice = choose(prepared, query.strategy, batch_size, sample_size)
        warnings = [*source.warnings, *prepared.warnings, *choice.result.warnings]
        if draft is not None:
            scorer = choice.scorer()
            write_scores(prepared, scorer, draft)
            warnings += scorer.warnings
    return _picks(choice, prepared, warnings)


def _check_options(query: Query, sample_size: int) -> None:
    check_options(query)
    if (query.batch_size or 0) > MAX_BATCH_SIZE:
        raise LimitExceeded("batch_size", f"is {query.batch_size:,}, and the limit is {MAX_BATCH_SIZE:,}")
    if sample_size < 1:
        raise InvalidInput("sample_size", f"must be at least 1, not {sample_size}")


def _current_client() -> Any:
    try:
        return default_client()  # type: ignore[no-untyped-call]
    except ValueError:
        raise InvalidInput("client", "there is none; pass distributed.Client(ADDRESS)") from None


def _print_progress(stage: str, done: int, total: int) -> None:
    print(f"\r{stage}: {done:,} of {total:,}", end="\n" * (done == total), file=sys.stderr, flush=True)


def _names(given: Any) -> list[str]:
    return [str(name) for name in (given if pd.api.types.is_list_like(given) else [given])]


def _open(pool: Any, wanted: Columns, probabilities: Any, ids: Any, run: Run) -> Source:
    if isinstance(probabilities if pool is None else pool, Array):
        if wanted.names or wanted.ignore:
            raise InvalidInput("pool", "an array has no named columns; pass `labeled` and `labels` beside it")
        return from_arrays(pool, probabilities, ids)
    if not isinstance(pool, Path) and not (is_dask_collection(pool) and hasattr(pool, "columns")):
        problem = f"must be a Dask array, a Dask data frame or a folder, not {type(pool).__name__}"
        raise InvalidInput("pool", problem)
    for field, name in (("probabilities", probabilities), ("ids", ids)):
        if not isinstance(name, str | None):
            raise InvalidInput(field, "must be a column's name, since the pool is a table")
    wanted = replace(wanted, probabilities=probabilities, ids=ids)
    return from_parquet(pool, wanted, run) if isinstance(pool, Path) else from_frame(pool, wanted)


def _labeled_block(
    labeled: Any, values: list[Label], features: Sequence[str] | None, *, has_features: bool
) -> Block | None:
    if labeled is None and not has_features:
        labeled = np.empty((len(values), 0))
    if (rows := 0 if labeled is None else len(labeled)) != len(values):
        raise InvalidInput("labels", f"there are {len(values)} labels, but `labeled` has {rows} rows")
    if not values:
        return None
    place, every_row = Place("labeled"), np.ones(rows, bool)
    if isinstance(labeled, pd.DataFrame) and features is not None:
        block = Columns(features=features).block(to_arrow(labeled, features, "labeled"), place)
        return replace(block, labeled=every_row, labels=values)
    matrix = as_array(labeled)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InvalidInput("labeled", f"must be rows of numbers, not {matrix.dtype} of shape {matrix.shape}")
    return Block(place=place, features=as_floats(matrix), labeled=every_row, labels=values)


def _picks(choice: Outcome, pool: PartitionedPool, warnings: list[str]) -> PartitionedPicks:
    result, picked = choice.result, choice.rows[choice.result.indices]
    own: dict[str, Any] = {
        "indices": picked.indices,
        "ids": (picked.indices if picked.ids is None else picked.ids).tolist(),
        "places": [pool.cluster.place(row) for row in picked.indices.tolist()],
        "strategy": result.strategy.name,
        "params": dict(result.strategy),
        "classes": pool.classes,
        "warnings": warnings,
        "features": list(pool.cluster.source.features or ()),
        "pool_size": pool.size,
        "labels": [pool.classes[code] for code in pool.context.labels],
    }
    rest = {
        each.name: getattr(result, each.name) for each in fields(PartitionedPicks) if each.name not in own
    }
    return PartitionedPicks(**own, **rest)
