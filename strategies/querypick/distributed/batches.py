"""Strategies whose picks depend on each other, run as they are on each partition and then on the union.

Each partition, or each piece of a large one, nominates a batch. Nominees alone would misrepresent the pool,
above all when files are sorted by class, so a uniform sample of the whole pool joins the last choice.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from querypick.distributed.job import Job, Survey
from querypick.distributed.outcome import Outcome, Scorer
from querypick.distributed.rows import Rows, join
from querypick.strategies import Strategy

SAMPLE_ROWS = 10_000
BLOCKS_AT_ONCE = 3  # most of a strategy's time goes into its own shortlist, whatever the number of rows
SAMPLED_PER_NOMINEE = 4  # more nominees than this allows would tilt the union


class _Shortlist(NamedTuple):
    sample: Rows
    nominees: Rows


def select_batch(survey: Survey, strategy: Strategy, count: int, sample_size: int) -> Outcome:
    limit = max(sample_size // SAMPLED_PER_NOMINEE, count)
    sample, nominees = survey.reduce(
        "shortlisting",
        partial(_shortlist, strategy, count, sample_size / survey.size),
        partial(_merge, strategy, count, limit),
        BLOCKS_AT_ONCE,
    )
    pool = survey.job.pool(sample, nominees)
    if not pool.size:
        pool = survey.job.pool(survey.landmarks)
    result = replace(survey.job.select(strategy, pool, count), exact=False)
    return Outcome(result, pool.rows, partial(Scorer, result.strategy, partial(_beside, sample)))


def _shortlist(strategy: Strategy, count: int, share: float, job: Job, rows: Rows) -> _Shortlist:
    drawn = job.run.lottery(rows.numbers, "references") / 2.0**64 <= share
    sample = replace(rows, sampled=drawn)[drawn]
    return _Shortlist(sample, rows[~drawn] if drawn.all() else _nominate(strategy, count, job, rows))


def _merge(strategy: Strategy, count: int, limit: int, job: Job, parts: Sequence[_Shortlist]) -> _Shortlist:
    nominees = join([part.nominees for part in parts])
    if len(nominees) > limit:
        nominees = _nominate(strategy, count, job, nominees)
    return _Shortlist(join([part.sample for part in parts]), nominees)


def _nominate(strategy: Strategy, count: int, job: Job, rows: Rows) -> Rows:
    if len(rows) <= count:
        return rows
    pool = job.pool(rows)
    return pool.rows[np.sort(job.select(strategy, pool, count).indices)]


def _beside(sample: Rows, _: Job, rows: Rows) -> Rows:
    return join([sample, rows])
