"""Every unlabeled row's score, written by the workers as a folder of Parquet files."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from querypick.distributed.partitions.blocks import Block
from querypick.distributed.selection.output import Output
from querypick.distributed.selection.pool import Context, PartitionedPool, Rows, Scorer

SCORES = Output(
    "scores", "scores", ("row", "id", "score", "mass_classes", "mass_empty", "mass_ignorance", "outlier")
)


def write_scores(pool: PartitionedPool, scorer: Scorer, folder: Path) -> None:
    SCORES.write(pool.cluster, partial(_tables, pool.context.for_workers(), scorer), folder)


def _tables(context: Context, scorer: Scorer, blocks: Iterator[Block]) -> Iterator[Any]:
    return map(partial(_score, context, scorer), context.read(blocks))


def _score(context: Context, scorer: Scorer, rows: Rows) -> Any:
    part = context.subpool(scorer.prepare(context, rows), score_all=True)
    result, own = part.select(scorer.strategy, 1), np.searchsorted(part.rows.numbers, rows.numbers)
    assert result.pool_scores is not None
    columns = {"row": rows.indices, "id": rows.ids, "score": result.pool_scores[own].astype(np.float64)}
    if (masses := result.pool_masses) is not None:
        classes = masses.classes[own].astype(np.float64)
        offsets = classes.shape[1] * np.arange(len(own) + 1, dtype=np.int32)
        columns["mass_classes"] = pa.ListArray.from_arrays(offsets, classes.ravel())
        columns |= {"mass_empty": masses.empty[own], "mass_ignorance": masses.ignorance[own]}
    if result.pool_outliers is not None:
        columns["outlier"] = result.pool_outliers[own]
    return pa.table({name: values for name, values in columns.items() if values is not None})
