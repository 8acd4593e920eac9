"""Which rows each kind of strategy must see. They go by what rows hold, and not by order or partition."""

from dataclasses import replace
from functools import partial

import numpy as np

from querypick.distributed.selection.pool import Outcome, PartitionedPool, Rows, Scorer, Subpool, join
from querypick.distributed.selection.top_k import best_rows, distinct, draw, fetch, final_pool, gather, top_k
from querypick.distributed.selection.usbf import select_usbf
from querypick.engine.fallback import plan
from querypick.engine.selection import score_rows
from querypick.strategies import Strategy
from querypick.strategies.base import DefersOutliers
from querypick.strategies.methods.diversity import Diversity
from querypick.strategies.methods.herding import Herding
from querypick.strategies.methods.shared.coverage import ROWS_PER_PICK
from querypick.strategies.methods.usbf import Usbf
from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.space.copies import among
from querypick.strategies.space.outliers import SAMPLE

PER_ROW_STRATEGIES = ("random", "least_confidence", "margin", "entropy", "max_model_change")
BATCH_STRATEGIES = ("auto", "bhattacharyya", "herding", "diversity", "badge")
SUPPORTED = (*BATCH_STRATEGIES, Usbf.name, *PER_ROW_STRATEGIES)
FOR_ALL_TASKS = ("auto", "herding", "diversity", "random")

SAMPLE_ROWS = 10_000
SAMPLED_PER_SHORTLISTED = 4  # a longer shortlist would tilt its union with the sample


def choose(pool: PartitionedPool, strategy: Strategy, count: int, sample_size: int) -> Outcome:
    """Gathers rows for the strategy that will run. The engine gets the one asked for, and says so."""
    planned = plan(strategy, pool.context.subpool(pool.preview)).strategy
    if isinstance(planned, Usbf):
        return select_usbf(pool, planned, count)
    if planned.name in PER_ROW_STRATEGIES:
        return _per_row(pool, strategy, count)
    return _batch(pool, strategy, count, sample_size)


def _per_row(pool: PartitionedPool, strategy: Strategy, count: int) -> Outcome:
    """For a strategy that scores each row by itself, the best rows are enough."""
    ranking = partial(_scores, strategy)
    if isinstance(strategy, DefersOutliers) and not strategy.keep_outliers:
        # Every block gets the two samples against which one machine judges outliers.
        for rows_of in (lambda part: np.arange(part.size), lambda part: part.outlier_search.suspects()[0]):
            (drawn,) = top_k(pool, [(draw(rows_of, "outliers"), SAMPLE)])
            pool = pool.with_context(references=(*pool.context.references, fetch(pool, drawn.fingerprints)))
        ranking = partial(_inlier_scores, strategy)
    context = pool.context
    if context.has_features or context.draws_by_position:
        # The preview shows the engine whether the model tells any rows apart.
        final = final_pool(pool, count, best_rows(pool, ranking, count), *context.references, pool.preview)
    else:
        final = context.subpool(gather(pool))
    return Outcome(final.select(strategy, count), final.rows, partial(Scorer, strategy))


def _scores(strategy: Strategy, part: Subpool) -> tuple[Indices, Floats]:
    scores = score_rows(plan(strategy, part).strategy, replace(part, score_all=True)).pool_scores
    assert scores is not None
    return part.candidates, scores[part.candidates]


def _inlier_scores(strategy: Strategy, part: Subpool) -> tuple[Indices, Floats]:
    rows, scores = _scores(strategy, part)
    inliers = ~np.isin(rows, part.outlier_search.outliers())
    return rows[inliers], scores[inliers]


def _batch(pool: PartitionedPool, strategy: Strategy, count: int, sample_size: int) -> Outcome:
    """Picks that depend on each other come from a uniform sample and a shortlist of promising rows."""
    if pool.size <= sample_size:
        final = pool.context.subpool(sample := _as_sample(gather(pool)))
    else:
        length = max(sample_size // SAMPLED_PER_SHORTLISTED, ROWS_PER_PICK * count)
        rankings = [(draw(distinct, "references"), sample_size)]
        rankings.append((partial(_promise, strategy), length))
        drawn, shortlist = (found.fingerprints for found in top_k(pool, rankings))
        both = pool.context.subpool(fetch(pool, np.concatenate([drawn, shortlist])))
        sample, rest = _as_sample(both.matching(drawn)), both.rows[~among(both.fingerprints, drawn)]
        del both
        final = final_pool(pool, count, sample, rest)
    result = replace(final.select(strategy, count), exact=False)
    return Outcome(result, final.rows, partial(Scorer, result.strategy, lambda _, rows: join([sample, rows])))


def _promise(strategy: Strategy, part: Subpool) -> tuple[Indices, Floats]:
    """What a sample would miss: the farthest rows for `diversity`, and else the least certain."""
    rows = part.candidates
    if isinstance(strategy, Diversity):
        return rows, (part.distance_to_covered if len(part.covered) else part.points.norms)[rows]
    if part.has_model and not (isinstance(strategy, Herding) and strategy.weight == "uniform"):
        return rows, part.target.absolute_doubts(part)[rows]
    return draw(lambda _: rows, "shortlist")(part)


def _as_sample(rows: Rows) -> Rows:
    return replace(rows, sampled=np.ones(len(rows), bool))
