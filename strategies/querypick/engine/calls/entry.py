"""The engine's three entry points: select, predict and review."""

from dataclasses import replace

import numpy as np

from querypick.common.errors import InvalidInput
from querypick.common.label_slips import likely_meant
from querypick.common.phrases import quoted
from querypick.common.results import Signals
from querypick.engine import selection
from querypick.engine.budget import checked_budget
from querypick.engine.calls.ranking import FindRequest
from querypick.engine.calls.request import Prepare, Request
from querypick.engine.calls.review import review as review_labels
from querypick.engine.checks import check_offer
from querypick.engine.goals.base import Goal
from querypick.engine.goals.complete import Complete
from querypick.engine.goals.find import Find
from querypick.engine.goals.receipts import plain_receipts
from querypick.engine.goals.rounds import JobRound, Outcome
from querypick.engine.goals.status import Status
from querypick.engine.query import Answer, Query
from querypick.engine.signals import kappa
from querypick.strategies.run import Run, single_threaded_blas
from querypick.strategies.targets import target_of
from querypick.strategies.targets.base import Target


def _as_it_is(query: Query, run: Run) -> Query:
    return query


def select(query: Query, run: Run, prepare: Prepare = _as_it_is) -> Answer:
    """The next picks: toward the query's goal, or with none, those that improve the model most."""
    goal = query.goal
    if query.model_labels is not None and goal is None:
        raise InvalidInput("model_labels", "serve only a goal, and predict; send probabilities")
    if goal is None:
        result = selection.select(prepare(query, run), run)
        labels = 0 if query.labels is None else len(query.labels)
        return replace(result, receipts=plain_receipts(result.indices, labels, run))
    _check_goal(goal, target_of(query))
    if query.is_all_labeled:
        return _all_labeled(query, goal)
    with single_threaded_blas():
        request = (
            FindRequest(query, goal, run, prepare)
            if isinstance(goal, Find)
            else Request(query, goal, run, prepare)
        )
        outcome = JobRound(goal, request.ledger, request, request.budget).pick(run.seed)
        if outcome.status.stage != "done" and not len(
            outcome.batch.indices
        ):  # refuses a budget that buys no row
            barred = np.union1d(request.rows.exclude, request.rows.pending)
            checked_budget(query.costs, query.budget, None, len(request.rows.pool), barred)
        if isinstance(goal, Find):  # its guesses are a ranking, and no labels
            is_done = outcome.status.stage == "done"
            status = replace(outcome.status, accuracy=None, found=goal.found(request.ledger))
            guesses = Request.current(request) if is_done else None
            warnings = outcome.warnings + ([] if status.found else _misspelt(goal, request))
            outcome = replace(outcome, status=status, guesses=guesses, warnings=warnings)
        return _result(request, outcome)


def predict(query: Query, run: Run, prepare: Prepare = _as_it_is) -> Answer:
    """A label for every row of the pool. While a job's audit runs, they are the labels that it is about."""
    check_offer(query, Complete.needs, "predict")
    goal = Complete(tolerance=query.goal.tolerance if query.goal else None)
    if goal.tolerance:
        _check_goal(goal, target_of(query))
    if query.is_all_labeled:
        return _all_labeled(query, goal)
    with single_threaded_blas():
        request = Request(query, goal, run, prepare)
        if not request.ledger.is_new:
            state = request.ledger.state
            request.tolerance = (
                (state.tolerance or goal.tolerance) if request.rows.target.needs_tolerance else None
            )
            goal = Complete(round(state.bound, 7), round(state.confidence, 7), request.tolerance)
        outcome = JobRound(goal, request.ledger, request, request.budget).report()
    if outcome.guesses is None:
        raise InvalidInput(
            "labels", "there is nothing to predict from; send labels, or a model's predictions"
        )
    if request.ledger.is_new:  # without a job, these rows need not be all, and no goal was set to be met
        outcome = replace(outcome, status=replace(outcome.status, stage="teaching", proved=None))
    return _result(request, outcome)


def review(query: Query, run: Run, prepare: Prepare = _as_it_is) -> Answer:
    """The labeled rows whose labels are likeliest to be wrong."""
    with single_threaded_blas():
        return review_labels(query, run, prepare)


def _check_goal(goal: Goal, target: Target) -> None:
    if goal.needs not in target.offers:
        serving = " or ".join(kind.__name__ for kind in (Complete, Find) if kind.needs in target.offers)
        advice = f"use {serving}" if serving else "no goal has, so send none"
        raise InvalidInput("goal", f"{type(goal).__name__} has no meaning for {target.name}; {advice}")
    if target.needs_tolerance and goal.tolerance is None:
        problem = f"is needed for {target.name}: how far a value may be off and still count as right"
        raise InvalidInput("goal.complete.tolerance", problem)
    if goal.tolerance is not None and not target.needs_tolerance:
        problem = f"has no meaning for {target.name}, whose labels are right or wrong"
        raise InvalidInput("goal.complete.tolerance", problem)


def _misspelt(goal: Find, request: Request) -> list[str]:
    """A search for a class that no label will ever name goes on to the last row."""
    used = request.rows.target.classes_in(request.rows.labels)
    meant = likely_meant(goal.wanted, (request.query.classes[at] for at in used))
    return [f"no label says {quoted(goal.wanted)} yet; did you mean {quoted(meant)}?"] if meant else []


def _all_labeled(query: Query, goal: Goal) -> Answer:
    if not isinstance(goal, Find):
        return Answer(status=Status(stage="done", labels_remaining=0, proved=0.0))
    target, found = target_of(query), 0
    if goal.wanted in query.classes:
        found = int(target.has_class(target.check_labels(query)[0], query.classes.index(goal.wanted)).sum())
    return Answer(status=Status(stage="done", labels_remaining=0, proved=1.0, found=found))


def _result(request: Request, outcome: Outcome) -> Answer:
    result, query, batch, guesses = request.result, request.query, outcome.batch, outcome.guesses
    result = replace(
        result,
        indices=batch.indices,
        scores=result.scores if batch.score is None else np.full(len(batch.indices), batch.score),
        receipts=batch.receipts,
        audit=batch.audit,
        status=outcome.status,
        cost=None if query.costs is None and query.budget is None else request.budget.total(batch.indices),
        warnings=list(dict.fromkeys(outcome.warnings + result.warnings)),
    )
    if guesses is not None:
        confidence = 1 - guesses.doubts if guesses.has_doubts else None
        result = replace(
            result, predictions=guesses.predictions, confidence=confidence, intervals=guesses.intervals
        )
    if query.score_pool and result.pool_scores is None:
        result = replace(result, pool_scores=outcome.chances)
    if query.signals and result.signals is None:
        previous = query.previous_predictions
        agreement = None if previous is None or guesses is None else kappa(previous, guesses.predictions)
        result = replace(result, signals=Signals(None, None, agreement))
    return result
