"""The engine's three entry points: select, predict and review."""

from dataclasses import replace

import numpy as np

from querypick.common.errors import InvalidInput
from querypick.common.label_slips import likely_meant
from querypick.common.phrases import quoted
from querypick.common.results import Signals
from querypick.engine import selection
from querypick.engine.goals.base import Goal
from querypick.engine.goals.complete import Complete
from querypick.engine.goals.find import Find
from querypick.engine.goals.ranking import FindRequest
from querypick.engine.goals.receipts import plain_receipts
from querypick.engine.goals.request import Prepare, Request
from querypick.engine.goals.review import review as review_labels
from querypick.engine.goals.rounds import Outcome, Round
from querypick.engine.goals.status import Status
from querypick.engine.query import Answer, Query
from querypick.engine.signals import kappa
from querypick.strategies.run import Run, single_threaded_blas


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
    if query.is_all_labeled:
        return _all_labeled(query, goal)
    with single_threaded_blas():
        request = (
            FindRequest(query, goal, run, prepare)
            if isinstance(goal, Find)
            else Request(query, goal, run, prepare)
        )
        outcome = Round(goal, request.ledger, request, query.most_picks(len(request.rows.pool))).pick(
            run.seed
        )
        if isinstance(goal, Find):  # its guesses are a ranking, and no labels
            is_done = outcome.status.stage == "done"
            status = replace(outcome.status, accuracy=None, found=goal.found(request.ledger))
            guesses = Request.current(request) if is_done else None
            warnings = outcome.warnings + ([] if status.found else _misspelt(goal, request))
            outcome = replace(outcome, status=status, guesses=guesses, warnings=warnings)
        return _result(request, outcome)


def predict(query: Query, run: Run, prepare: Prepare = _as_it_is) -> Answer:
    """A label for every row of the pool. While a job's audit runs, they are the labels that it is about."""
    goal = Complete()
    if query.is_all_labeled:
        return _all_labeled(query, goal)
    with single_threaded_blas():
        request = Request(query, goal, run, prepare)
        if not request.ledger.is_new:
            state = request.ledger.state
            goal = Complete(round(state.target, 7), round(state.confidence, 7))
        outcome = Round(goal, request.ledger, request, query.most_picks(len(request.rows.pool))).report()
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


def _misspelt(goal: Find, request: Request) -> list[str]:
    """A search for a class that no label will ever name goes on to the last row."""
    meant = likely_meant(goal.wanted, (request.query.classes[at] for at in np.unique(request.rows.labels)))
    return [f"no label says {quoted(goal.wanted)} yet; did you mean {quoted(meant)}?"] if meant else []


def _all_labeled(query: Query, goal: Goal) -> Answer:
    if not isinstance(goal, Find):
        return Answer(status=Status(stage="done", labels_remaining=0, proved=0.0))
    found = sum(query.classes[label] == goal.wanted for label in np.asarray(query.labels).tolist())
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
        warnings=list(dict.fromkeys(outcome.warnings + result.warnings)),
    )
    if guesses is not None:
        result = replace(result, predictions=guesses.predictions, confidence=1 - guesses.doubts)
    if query.score_pool and result.pool_scores is None:
        result = replace(result, pool_scores=outcome.chances)
    if query.signals and result.signals is None:
        previous = query.previous_predictions
        agreement = None if previous is None or guesses is None else kappa(previous, guesses.predictions)
        result = replace(result, signals=Signals(None, None, agreement))
    return result
