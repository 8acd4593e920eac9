"""What `select` and `predict` share with `--scheduler ADDRESS`: a folder of Parquet files on Dask."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal

import typer

from querypick.cli.connection import cache_dir
from querypick.cli.inputs import Sources
from querypick.cli.parsing import UserError
from querypick.cli.summary import describe_reading
from querypick.cli.terminal import Messages
from querypick.client.progress import progress_reporter
from querypick.common.errors import InvalidInput, LimitExceeded, describe, place_of
from querypick.common.labels import Wording
from querypick.common.phrases import listed

if TYPE_CHECKING:
    from querypick.distributed import PartitionedPicks, PartitionedPredictions

CONNECT_SECONDS = 10

_ADDRESS = re.compile(r"([a-z]+://)?[^\s/]+:[0-9]{1,5}/?")
_APPLICABLE = {
    *("file", "scheduler", "label", "new_label", "unlabeled", "id_column", "classes", "ignore"),
    *("embeddings", "probabilities", "strategy", "param", "batch_size", "classifier", "scaling", "seed"),
    *("format", "scores", "overwrite", "quiet", "out", "task", "column_type", "describe", "embedding_model"),
}
_INSTEAD = {
    "ranked": "--scores DIR writes every row's score",
    "sheet": "--format csv prints the picks for a spreadsheet",
    "filled": "put the labels in the label column",
}
_OPTION_NAMES = {
    "features": "--embeddings",
    "batch_size": "--batch-size",
    "column_types": "--column-type",
    "descriptions": "--describe",
    "embedding_model": "--embedding-model",
    "labels": "--label",
    "pool": "FILE",
}
_WORDING = Wording(str, classes="--classes", no_label="name it in --unlabeled", task="--task {}")


def on_cluster(
    call: Literal["select", "predict"],
    context: typer.Context,
    sources: Sources,
    arguments: Mapping[str, Any],
    scheduler: str,
    messages: Messages,
) -> Any:
    """What that function of `querypick.distributed` returns."""
    if not _ADDRESS.fullmatch(scheduler):
        raise UserError(f"--scheduler takes an address such as tcp://HOST:8786, not {scheduler!r}")
    _check_options(context)
    if len(sources.kind.names) > 1:
        raise UserError("with --scheduler, tags must stand in one column, as lists or as a|b")
    if not find_spec("dask") or not find_spec("distributed"):
        raise UserError("--scheduler needs the dask extra; in a clone of querypick: pip install '.[dask]'")
    # Empty rather than None, since the option has already dealt with its variable.
    arguments = {**arguments, "embedding_model": arguments["embedding_model"] or "", "cache_dir": cache_dir()}
    with _connected(scheduler, messages) as client, _progress(messages) as progress:
        return _call(call, sources, **arguments, client=client, progress=progress)


def describe_features(result: PartitionedPicks | PartitionedPredictions) -> Iterator[str]:
    yield from describe_reading(result.columns, result.encoder)
    if result.features and not result.columns:
        yield f"  features: {listed(result.features)}"


def _check_options(context: typer.Context) -> None:
    for option in context.command.params:
        name = str(option.name)
        origin = getattr(context.get_parameter_source(name), "name", None)
        if origin in ("COMMANDLINE", "ENVIRONMENT") and name not in _APPLICABLE:
            hint = f"; {_INSTEAD[name]}" if name in _INSTEAD else ""
            raise UserError(f"{option.opts[0]} cannot go with --scheduler{hint}")
    for name in ("embeddings", "probabilities"):
        if (context.params[name] or "").lower().endswith(".npy"):
            raise UserError(f"with --scheduler, --{name} names a column of lists and not a file")


@contextmanager
def _connected(address: str, messages: Messages) -> Iterator[Any]:
    from distributed import Client

    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its tracebacks would bury the one line
    try:
        client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        raise UserError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        if not client.nthreads():
            messages.warn(f"the cluster at {address} has no workers yet; waiting for one")
        yield client


@contextmanager
def _progress(messages: Messages) -> Iterator[Callable[[str, int, int], object] | bool]:
    """A bar on a terminal. A log gets a line at each tenth of a long pass, and at the end of a short one."""

    def log(stage: str, done: int, total: int) -> None:
        if done == total or (total >= 100 and done and done % (total // 10) == 0):
            messages.note(f"{stage}: {done:,} of {total:,}")

    with progress_reporter(messages.animated or log) as reporter:
        yield reporter or False


def _call(call: str, sources: Sources, **arguments: Any) -> Any:
    from querypick.distributed import BadPartition, ClusterLost, predict, select

    function: Any = select if call == "select" else predict
    try:
        return function(
            str(sources.file),
            label=None if sources.label_is_new else sources.label,
            unlabeled_as=sources.options.unlabeled,
            features=sources.embeddings,
            ignore=sources.ignore,
            ids=sources.id_column,
            probabilities=sources.probabilities,
            classes=sources.classes or None,
            task=sources.kind.task,
            column_types=sources.column_types,
            wording=_WORDING,
            **arguments,
        )
    except (BadPartition, ClusterLost, LimitExceeded) as error:
        raise UserError(str(error)) from error
    except InvalidInput as error:
        name = _OPTION_NAMES.get(error.field, "--" * (error.field in _APPLICABLE) + error.field)
        problem = describe(error.problem, place_of(error.row, error.column), error.value)
        raise UserError(f"{name}: {problem}") from error
