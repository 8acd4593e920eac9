"""Runs a strategy, and gives every one of them the same guarantees."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from querypick.common.choices import Scaling
from querypick.engine.budget import Budget, budget_of, buy, checked_budget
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


class Deferred(NamedTuple):
    """Rows that wait until the others have run out."""

    rows: Indices
    reason: str


def select(query: Query, run: Run) -> Result:
    with single_threaded_blas():
        pool, space = make_pool(query, run)
        barred = np.union1d(pool.exclude, pool.pending)
        checked_budget(query.costs, query.budget, query.batch_size, pool.size, barred)
        return select_from(pool, space.scaling, query)


def select_from(pool: Pool, scaling: Scaling, query: Query) -> Result:
    """The result for a pool that is already checked and scaled. It has no picks if none fit the budget."""
    strategy, fallback = plan(query.strategy, pool)
    # Every job starts without a model, so that is no news to a caller who left the strategy to us.
    is_expected = query.goal is not None and isinstance(query.strategy, Auto)
    warnings = [fallback] if fallback and not is_expected else []

    eligible = pool.size - len(np.union1d(pool.exclude, pool.pending))
    budget = budget_of(query.costs, query.budget, min(query.most_picks(eligible), eligible), pool.size)
    if query.costs is not None:
        pool = replace(pool, origin=pool, costs=budget.costs)
    deferred = _deferred(strategy, pool)
    if len(deferred.rows):
        pool = pool.barring(np.union1d(pool.exclude, deferred.rows), pool.pending)
    selection = _choose(strategy, pool, budget, deferred)
    # Parts that each fit what was left may yet be over in sum, by rounding.
    selection = selection.part(np.arange(len(budget.prefix(selection.indices))))
    warnings += _shortfall(query, len(selection.indices), eligible)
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
        cost=None if query.costs is None and query.budget is None else budget.total(selection.indices),
        masses=selection.masses,
        pool_scores=selection.pool_scores if query.score_pool else None,
        pool_masses=selection.pool_masses if query.score_pool and not query.omit_pool_masses else None,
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


def _shortfall(query: Query, picked: int, eligible: int) -> list[str]:
    if picked < eligible:
        return []
    if query.batch_size is None and query.budget is not None:
        return [f"the budget buys all {eligible} eligible rows" if eligible else "no row is eligible"]
    asked = query.most_picks(eligible)
    return [f"batch_size is {asked}, but only {eligible} rows are eligible"] if eligible < asked else []


def _deferred(strategy: Strategy, pool: Pool) -> Deferred:
    """If no other rows are eligible, none need to wait."""
    rows, reason = np.empty(0, np.intp), "are outliers"
    if isinstance(strategy, DefersOutliers) and not strategy.keep_outliers and pool.features is not None:
        rows = pool.outlier_search.outliers()
    elif strategy.needs_model:
        rows, reason = pool.target.blank_rows(pool), "have no items"
    rows = rows[pool.eligible[rows]]
    return Deferred(rows if len(rows) and not np.isin(pool.candidates, rows).all() else rows[:0], reason)


def _choose(strategy: Strategy, pool: Pool, budget: Budget, deferred: Deferred) -> Selection:
    """Distinct rows first; when those run out the deferred ones, which `pool` excludes, and then copies."""
    distinct = len(budget.affordable(pool.candidates))
    first = buy(strategy, pool, budget) if distinct and budget.count else score_rows(strategy, pool)
    left = budget.after(first.indices)
    if len(first.indices) < distinct or not left.count:
        return first
    unpicked = np.setdiff1d(np.flatnonzero(pool.eligible), first.indices, assume_unique=True)
    strategy = strategy.model_copy(update=first.resolved)
    if left.most_rows(deferred.rows):
        exclude = np.setdiff1d(pool.exclude, deferred.rows)
        rest = pool.barring(exclude, np.union1d(pool.pending, first.indices))
        fill = _choose(strategy, rest, left, deferred._replace(rows=deferred.rows[:0]))
        late = np.isin(fill.indices, rest.candidates).sum()
        notes = (f"{late} of the last picks {deferred.reason}", *fill.warnings) if late else fill.warnings
    elif count := left.most_rows(unpicked):
        too_dear = np.setdiff1d(unpicked, left.affordable(unpicked), assume_unique=True)
        copies = pool.evenly_from_copies(count, picked=np.append(first.indices, too_dear))
        fill = buy(strategy, pool.offering(copies, first.indices), left)
        notes = (f"the last {len(fill.indices)} picks are copies of labeled, pending or picked rows",)
    else:
        return first
    return replace(first.then(fill), warnings=(*first.warnings, *notes))


def score_rows(strategy: Strategy, pool: Pool) -> Selection:
    """A selection with no picks: what every row would score as the first, and the parameters used."""
    first = strategy.select(pool.offering(np.arange(pool.size)), 1, pool.run)
    return replace(first.part(first.indices[:0]), warnings=(), distance_after=first.distance_before)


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
