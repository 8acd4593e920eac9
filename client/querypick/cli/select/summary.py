"""A round in the user's terms: how its columns were read, and which rows of the file were picked."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from querypick.cli.inputs import Inputs, Split
from querypick.cli.select.batch import Batch, Pick, describe_batch
from querypick.cli.summary import describe_reading, previews
from querypick.client import Column, Picks


def describe_picks(inputs: Inputs, split: Split, picks: Picks, costs: NDArray[np.float64] | None) -> Batch:
    dataset, rows = inputs.dataset, split.pool[picks.indices]
    columns = _columns(inputs, picks)
    listing = (
        Pick(
            row=int(row),
            id=None if dataset.ids is None else dataset.ids[row],
            score=float(score),
            position=int(dataset.table.positions[row]),
            preview=preview,
            cost=None if costs is None else float(costs[at]),
            receipt=receipt if picks.goal else None,
        )
        for at, row, score, preview, receipt in zip(
            picks.indices, rows, picks.scores, previews(inputs, rows, columns), picks.receipts, strict=True
        )
    )
    signals = asdict(picks.signals) if picks.signals else {}
    return describe_batch(
        picks,
        listing,
        has_probabilities=inputs.probabilities is not None,
        unit=dataset.table.unit,
        warnings=[*inputs.warnings, *picks.warnings],
        columns=columns,
        encoder=picks.encoder,
        task=picks.task,
        cost=picks.cost and float(f"{picks.cost:.15g}"),  # the sum of the file's decimals
        done=picks.done if picks.goal else None,
        goal=picks.goal,
        accuracy=picks.accuracy,
        signals={name: value for name, value in signals.items() if value is not None},
    )


def _columns(inputs: Inputs, picks: Picks) -> list[Column]:
    """How each column was read, in the file's order."""
    if not isinstance(inputs.features, pd.DataFrame):
        return []
    read = {column.name: column for column in picks.columns}
    omitted = [Column(name, "ignored", reason) for name, reason in inputs.dataset.omitted.items()]
    return [read[name] for name in inputs.dataset.features.columns if name in read] + omitted


def describe_columns(inputs: Inputs, batch: Batch) -> Iterator[str]:
    if inputs.sources.embeddings is not None:
        yield f"  features: {inputs.sources.embeddings}"
    yield from describe_reading(batch.columns, batch.encoder)
