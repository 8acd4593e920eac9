"""Strategies that score each row by itself."""

from dataclasses import replace
from functools import partial

from querypick.distributed.job import Survey
from querypick.distributed.leaders import final_pool, leaders
from querypick.distributed.outcome import Outcome, Scorer
from querypick.strategies import Query, Strategy
from querypick.strategies.arrays import Floats, Indices
from querypick.strategies.engine import select_from
from querypick.strategies.pool import Pool


def select_per_row(survey: Survey, strategy: Strategy, count: int) -> Outcome:
    best = leaders(survey, partial(_candidate_scores, strategy), count)
    pool = final_pool(survey, best, partial(_scores, strategy), count)
    return Outcome(survey.job.select(strategy, pool, count), pool.rows, partial(Scorer, strategy))


def _scores(strategy: Strategy, pool: Pool) -> Floats:
    probe = replace(pool, score_all=True).with_any_row_eligible()
    scores = select_from(probe, "none", Query(strategy=strategy, batch_size=1, score_pool=True)).pool_scores
    assert scores is not None
    return scores


def _candidate_scores(strategy: Strategy, pool: Pool) -> tuple[Indices, Floats]:
    return pool.candidates, _scores(strategy, pool)[pool.candidates]
