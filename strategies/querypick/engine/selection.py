"""Runs a strategy, and gives every one of them the same guarantees."""

from dataclasses import astuple, replace

import numpy as np

from querypick.common.choices import Scaling
from querypick.common.results import Masses
from querypick.engine.checks import make_pool
from querypick.engine.fallback import plan
from querypick.engine.query import Query, Result
from querypick.engine.signals import measure_signals
from querypick.strategies.base import DefersOutliers, Selection, Strategy
from querypick.strategies.methods.auto import Auto
from querypick.strategies.numerics.arrays import Indices
from querypick.strategies.pool import Pool
from querypick.strategies.run import Run, single_threaded_blas

NO_SIGNAL = "the model scores every row the same, so its scores carry no signal; ties are broken by the seed"


def select(query: Query, run: Run) -> Result:
    with single_threaded_blas():
        pool, space = make_pool(query, run)
        return select_from(pool, space.scaling, query)


def select_from(pool: Pool, scaling: Scaling, query: Query) -> Result:
    """The result for a pool that is already checked and scaled."""
    strategy, fallback = plan(query.strategy, pool)
    # Every job starts without a model, so that is no news to a caller who left the strategy to us.
    is_expected = query.goal is not None and isinstance(query.strategy, Auto)
    warnings = [fallback] if fallback and not is_expected else []

    eligible = pool.size - len(np.union1d(pool.exclude, pool.pending))
    batch_size = query.most_picks(eligible)
    if eligible < batch_size:
        warnings.append(f"batch_size is {batch_size}, but only {eligible} rows are eligible")
    deferred = _deferred(strategy, pool)
    if len(deferred):
        pool = pool.barring(np.union1d(pool.exclude, deferred), pool.pending)
    selection = _choose(strategy, pool, min(batch_size, eligible), deferred)
    warnings += selection.warnings
    if strategy.needs_model and query.strategy.can_run(pool) and _no_signal(strategy, pool, selection):
        warnings.append(NO_SIGNAL)

    signals, predictions = (
        measure_signals(pool, query.previous_predictions) if query.signals else (None, None)
    )
    return Result(
        indices=selection.indices,
        # A later pick is never worth more than an earlier one, though a fill or a random draw may score so.
        scores=np.minimum.accumulate(selection.scores, dtype=np.float64),
        masses=selection.masses,
        pool_scores=selection.pool_scores if query.score_pool else None,
        pool_masses=selection.pool_masses if query.score_pool else None,
        pool_outliers=selection.pool_outliers if query.score_pool else None,
        strategy=strategy.model_copy(update=selection.resolved),
        fell_back=fallback is not None,
        scaling=scaling,
        scale=pool.scale,
        classifier=pool.classifier_name if pool.fitted_model else selection.classifier,
        exact=selection.exact,
        warnings=list(dict.fromkeys(warnings)),
        distance_before=selection.distance_before,
        distance_after=selection.distance_after,
        signals=signals,
        predictions=predictions,
    )


def _deferred(strategy: Strategy, pool: Pool) -> Indices:
    """The outliers that must wait for the other rows. If no others are eligible, none need to."""
    if not isinstance(strategy, DefersOutliers) or strategy.keep_outliers or pool.features is None:
        return np.empty(0, np.intp)
    outliers = np.setdiff1d(pool.outlier_search.outliers(), np.union1d(pool.exclude, pool.pending))
    return outliers if len(outliers) and not np.isin(pool.candidates, outliers).all() else outliers[:0]


def _choose(strategy: Strategy, pool: Pool, count: int, deferred: Indices) -> Selection:
    """Distinct rows first; when those run out the deferred ones, which `pool` excludes, and then copies."""
    distinct = min(count, len(pool.candidates))
    if not count:
        return score_rows(strategy, pool)
    if distinct == count:
        return strategy.select(pool, count, pool.run)
    first = strategy.select(pool, distinct, pool.run) if distinct else score_rows(strategy, pool)
    strategy = strategy.model_copy(update=first.resolved)
    if len(deferred):
        rest = pool.barring(np.setdiff1d(pool.exclude, deferred), np.union1d(pool.pending, first.indices))
        fill = _choose(strategy, rest, count - distinct, deferred[:0])
        outliers = np.isin(fill.indices, rest.candidates).sum()
        notes: tuple[str, ...] = (
            (f"{outliers} of the last picks are outliers", *fill.warnings) if outliers else fill.warnings
        )
    else:
        copies = pool.evenly_from_copies(count - distinct, picked=first.indices)
        fill = strategy.select(pool.offering(copies, first.indices), count - distinct, pool.run)
        notes = (f"the last {count - distinct} picks are copies of labeled, pending or picked rows",)
    return replace(
        first,
        indices=np.concatenate([first.indices, fill.indices]),
        scores=np.concatenate([first.scores, fill.scores]),
        masses=first.masses and fill.masses and _joined(first.masses, fill.masses),
        exact=first.exact and fill.exact,
        warnings=(*first.warnings, *notes),
        distance_after=fill.distance_after,
    )


def score_rows(strategy: Strategy, pool: Pool) -> Selection:
    """A selection with no picks: what every row would score as the first, and the parameters used."""
    first = strategy.select(pool.offering(np.arange(pool.size)), 1, pool.run)
    masses = first.masses and Masses(*(part[:0] for part in astuple(first.masses)))
    return replace(
        first,
        indices=first.indices[:0],
        scores=first.scores[:0],
        masses=masses,
        warnings=(),
        distance_after=first.distance_before,
    )


def _joined(first: Masses, second: Masses) -> Masses:
    return Masses(*map(np.concatenate, zip(astuple(first), astuple(second), strict=True)))


def _no_signal(strategy: Strategy, pool: Pool, selection: Selection) -> bool:
    if pool.size < 2:
        return False
    # Members can disagree more on some rows than on others, and yet have the same mean on all.
    from_members = strategy.reads_members and pool.members is not None
    given = None if from_members else pool.given_outputs
    if given is not None and (given[-1] == given[0]).all() and (given == given[0]).all():
        return True
    scores = selection.pool_scores if selection.ranks is None else selection.ranks
    return scores is not None and bool(np.ptp(scores) == 0)
