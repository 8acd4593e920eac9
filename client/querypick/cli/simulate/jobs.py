"""A whole job through the SDK, with the answers read from the data instead of asked of a person."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from querypick.client import Client, Complete, Find
from querypick.files.labels import KINDS


@dataclass(frozen=True)
class Step:
    """One reply. `truth` and `bound` are error rates under `Complete`, and recalls under `Find`."""

    labels: int
    stage: str
    truth: float | None
    """None while there are no predictions."""
    bound: float | None
    """None while nothing is proved."""
    cost: float | None = None
    """Of the labels so far, if rows have costs."""


def replay_job(
    client: Client,
    features: Any,
    answers: NDArray[Any],
    goal: Complete | Find,
    costs: NDArray[Any] | None = None,
    **options: Any,
) -> Iterator[Step]:
    """From no labels until the job is done. `options` go to every call of `Client.select`."""
    rows = features.iloc if isinstance(features, pd.DataFrame) else features
    kind = KINDS[options.get("task", "classification")]
    labeled, pool = np.arange(0), np.arange(len(answers))
    receipts: list[str] = []
    while True:
        picks = client.select(
            rows[pool],
            rows[labeled],
            answers[labeled],
            goal=goal,
            receipts=receipts,
            costs=None if costs is None else costs[pool],
            **options,
        )
        status = picks.goal
        assert status is not None
        truth: float | None = None
        if isinstance(goal, Find):
            wanted = kind.have(answers, goal.wanted)
            truth, bound = float(wanted[labeled].sum() / wanted.sum()), status.recall_bound
        else:
            bound = status.error_bound
            if not len(pool):
                truth = 0.0
            elif picks.predictions is not None:
                truth = float(
                    kind.are_wrong(picks.predictions, answers[pool], goal.tolerance).sum() / len(answers)
                )
        yield Step(
            len(labeled), status.stage, truth, bound, None if costs is None else float(costs[labeled].sum())
        )
        if picks.done:
            return
        labeled, pool = np.append(labeled, pool[picks.indices]), np.delete(pool, picks.indices)
        receipts += picks.receipts
