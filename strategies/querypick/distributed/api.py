"""The entry points: from the caller's arguments to a prepared pool, and on to its picks or its labels."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from distributed import default_client
from querypick.common.choices import ClassifierName, Scaling, Task
from querypick.common.errors import InvalidInput, LimitExceeded
from querypick.common.labels import Label, Wording
from querypick.common.results import BasePicks, Column
from querypick.distributed.given import GivenRows, wanted_columns
from querypick.distributed.partitions.blocks import Place
from querypick.distributed.partitions.labels import LABEL_KINDS, WORDING
from querypick.distributed.selection.methods import FOR_ALL_TASKS, SAMPLE_ROWS, SUPPORTED, choose
from querypick.distributed.selection.pool import Outcome, PartitionedPool
from querypick.distributed.selection.predictions import predictions_output, write_predictions
from querypick.distributed.selection.scores import SCORES, write_scores
from querypick.distributed.selection.tables import TableOptions
from querypick.engine import Query
from querypick.engine.checks import check_options
from querypick.strategies import STRATEGIES, Run, make_strategy
from querypick.strategies.run import single_threaded_blas

MAX_BATCH_SIZE = 100_000


@dataclass(frozen=True, eq=False, kw_only=True)
class PartitionedPicks(BasePicks):
    places: list[Place]  # each pick's file or partition, and its row in there
    features: list[str]  # the columns that were features; empty for an array
    pool_size: int  # of the unlabeled rows
    labels: list[Any]  # of each labeled row
    task: Task
    columns: list[Column]  # how a table's columns were read; empty for a matrix
    encoder: str | None  # what read the texts


@dataclass(frozen=True, kw_only=True)
class PartitionedPredictions:
    """What `predict` wrote. The other fields are as in `PartitionedPicks`."""

    folder: Path
    by_people: int  # rows whose label was kept
    by_model: int
    classes: list[Label]
    classifier: str | None
    scaling: str
    features: list[str]
    columns: list[Column]
    encoder: str | None
    warnings: list[str]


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
    task: Task = "classification",
    column_types: Mapping[str, str] | None = None,
    descriptions: Mapping[Label, str] | None = None,
    embedding_model: str | None = None,
    cache_dir: str | None = None,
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

    Arguments that are not listed here are those of the SDK's `Client.select` and `Client.local`.

    Args:
        pool: A Dask array or data frame, or the path of a folder of Parquet files. None if `probabilities`
            is a Dask array and the strategy needs no features.
        labeled: Labeled rows from outside the pool, as an array or a pandas frame, with their `labels`.
        client: A `distributed.Client`; by default the current one. No cluster is ever started.
        label: The pool's column of labels. A row whose cell is empty, or one of `unlabeled_as`, is unlabeled.
        features: The columns that describe the rows. By default the one column of lists of numbers, or else
            all columns, apart from those in `ignore`.
        ids: A column's name, or for an array, an array with an entry for each row. So is `probabilities`,
            which beside an array may also be a frame whose columns are named after the classes.
        exclude: Rows never to return, numbered like the result's `indices`. So is `pending`.
        sample_size: About how many rows stand for the pool in a batch strategy's last choice, and when a
            table's features are fitted.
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
    _check_task(task, strategy, probabilities=probabilities, scores=scores)
    query = Query(
        strategy=make_strategy(strategy, params),
        task=task,
        batch_size=batch_size,
        exclude=exclude,
        pending=pending,
        classifier=classifier,
        scaling=scaling,
    )
    options = TableOptions(sample_size, descriptions or {}, embedding_model, cache_dir)
    _check_options(query, sample_size)
    wanted = wanted_columns(label, unlabeled_as, features, ignore, column_types, task)
    if probabilities is not None and not column_types and not query.strategy.needs_features:
        wanted = replace(wanted, is_table=False)  # encoding would cost much, and change no score
    inputs = GivenRows(pool, labeled, labels, wanted, ids, probabilities, classes, wording)
    client, run = _client(client), _run(seed, progress)
    with ExitStack() as stack:
        stack.enter_context(single_threaded_blas())
        if scores is not None:
            draft = stack.enter_context(SCORES.drafting(Path(scores), inputs.folder, overwrite))
        prepared = inputs.prepare(client, query, options, run)
        choice = choose(prepared, query.strategy, batch_size, sample_size)
        warnings = [*prepared.cluster.source.warnings, *prepared.warnings, *choice.result.warnings]
        if scores is not None:
            scorer = choice.scorer()
            write_scores(prepared, scorer, draft)
            warnings += scorer.warnings
    return _picks(choice, prepared, task, warnings)


def predict(
    pool: Any,
    labeled: Any = None,
    labels: Any = None,
    *,
    out: str | os.PathLike[str],
    client: Any = None,
    label: str | None = None,
    unlabeled_as: Sequence[object] = (),
    features: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] = (),
    ids: Any = None,
    probabilities: Any = None,
    classes: Iterable[Label] | None = None,
    task: Task = "classification",
    column_types: Mapping[str, str] | None = None,
    descriptions: Mapping[Label, str] | None = None,
    embedding_model: str | None = None,
    cache_dir: str | None = None,
    classifier: ClassifierName = "auto",
    scaling: Scaling = "auto",
    seed: int = 0,
    sample_size: int = SAMPLE_ROWS,
    overwrite: bool = False,
    progress: bool | Callable[[str, int, int], Any] = False,
    wording: Wording = WORDING,
) -> PartitionedPredictions:
    """Have the workers write a label for every row of the pool, as Parquet files in the folder `out`.

    People's labels are kept, and the model labels the rest. The folder appears only when it is complete. With
    `overwrite`, it may hold earlier predictions. The other arguments and the errors are those of `select`.
    """
    _check_task(task, "auto", probabilities=probabilities)
    query = Query(strategy=make_strategy("auto", None), task=task, classifier=classifier, scaling=scaling)
    options = TableOptions(sample_size, descriptions or {}, embedding_model, cache_dir)
    _check_options(query, sample_size)
    wanted = wanted_columns(label, unlabeled_as, features, ignore, column_types, task)
    if probabilities is not None:
        wanted = replace(wanted, features=(), is_table=False, types={})
    inputs = GivenRows(pool, labeled, labels, wanted, ids, probabilities, classes, wording)
    client, run = _client(client), _run(seed, progress)
    output = predictions_output(label, ids if isinstance(ids, str) else None)
    with single_threaded_blas(), output.drafting(Path(out), inputs.folder, overwrite) as draft:
        prepared = inputs.prepare(client, query, options, run)
        write_predictions(prepared, wanted.label_kind, draft)
    context, cluster = prepared.context, prepared.cluster
    return PartitionedPredictions(
        folder=Path(out),
        by_people=cluster.total.rows - prepared.size,
        by_model=prepared.size,
        classes=prepared.classes,
        classifier=None if context.model is None else context.classifier_name,
        scaling=context.space.scaling,
        features=list(cluster.source.features or ()),
        columns=prepared.columns,
        encoder=prepared.encoder or None,
        warnings=[*cluster.source.warnings, *prepared.warnings],
    )


def _check_task(task: Task, strategy: str, **for_classes: object) -> None:
    if task not in LABEL_KINDS:
        raise InvalidInput("task", f"must be one of {', '.join(LABEL_KINDS)}")
    if task == "classification":
        return
    if strategy not in FOR_ALL_TASKS:
        choices = ", ".join(FOR_ALL_TASKS)
        raise InvalidInput(
            "strategy", f"{strategy} does not run on partitions for {task}; choose from {choices}"
        )
    for field in (field for field, given in for_classes.items() if given is not None):
        raise InvalidInput(field, f"on Dask, these are only for classification, and not for {task}")


def _check_options(query: Query, sample_size: int) -> None:
    check_options(query)
    if (query.batch_size or 0) > MAX_BATCH_SIZE:
        raise LimitExceeded("batch_size", f"is {query.batch_size:,}, and the limit is {MAX_BATCH_SIZE:,}")
    if sample_size < 1:
        raise InvalidInput("sample_size", f"must be at least 1, not {sample_size}")


def _client(given: Any) -> Any:
    try:
        return default_client() if given is None else given  # type: ignore[no-untyped-call]
    except ValueError:
        raise InvalidInput("client", "there is none; pass distributed.Client(ADDRESS)") from None


def _run(seed: int, progress: bool | Callable[[str, int, int], Any]) -> Run:
    return Run(seed, on_progress=_print_progress if progress is True else progress or None)


def _print_progress(stage: str, done: int, total: int) -> None:
    print(f"\r{stage}: {done:,} of {total:,}", end="\n" * (done == total), file=sys.stderr, flush=True)


def _picks(choice: Outcome, pool: PartitionedPool, task: Task, warnings: list[str]) -> PartitionedPicks:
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
        "labels": LABEL_KINDS[task].decode(pool.labels, pool.classes),
        "task": task,
        "columns": pool.columns,
        "encoder": pool.encoder or None,
    }
    rest = {
        each.name: getattr(result, each.name) for each in fields(PartitionedPicks) if each.name not in own
    }
    return PartitionedPicks(**own, **rest)
