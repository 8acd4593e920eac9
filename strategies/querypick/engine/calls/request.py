"""A query, as the rows and models that a goal works with."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from scipy import sparse

from querypick.common.errors import InvalidInput
from querypick.engine.budget import Budget, checked_budget, prices_of
from querypick.engine.calls.identity import hash_guesses, hash_rows
from querypick.engine.checks import Checked, check, make_pool
from querypick.engine.goals.base import Goal, Guesses
from querypick.engine.goals.batch import copies
from querypick.engine.goals.ledger import Rows, hash_texts
from querypick.engine.goals.receipts import Source
from querypick.engine.goals.rounds import read_ledger
from querypick.engine.query import Answer, Query, is_table
from querypick.engine.selection import select_from
from querypick.strategies.methods.auto import Auto
from querypick.strategies.numerics.arrays import Floats, Hashes, Indices, Labels, Mask, Matrix
from querypick.strategies.numerics.knapsack import knapsack
from querypick.strategies.pool import Pool
from querypick.strategies.run import Run
from querypick.strategies.space.copies import among
from querypick.strategies.targets.base import Predictions, Target
from querypick.strategies.targets.inputs import check_length

# Turns a query's tables into features, and leaves any other query as it is.
Prepare: TypeAlias = Callable[[Query, Run], Query]
UNKNOWN_DOUBT = 0.1


class Request:
    """Implements `base.Models`. `result` has what the reply is to say about the work that was done."""

    def __init__(self, query: Query, goal: Goal, run: Run, prepare: Prepare) -> None:
        self.checked = check(query, run)
        self.query = replace(query, classes=query.classes or [str(at) for at in range(self.checked.classes)])
        size = self.checked.size
        # A job may be done though no row that is left can be bought, so none has to be yet.
        self.budget = checked_budget(query.costs, query.budget, query.most_picks(size), size, np.arange(size))
        too_dear = np.flatnonzero(self.budget.costs > self.budget.limit)
        self.rows = replace(_rows(self.query, self.checked, run), too_dear=too_dear)
        self.ledger = read_ledger(goal, self.rows, run.seed)
        self.tolerance = goal.tolerance
        self.run = copy(run)
        self.run.seed = self.ledger.state.seed
        self.result = Answer()
        self._prepare = prepare
        self._prepared: tuple[Query, Pool] | None = None

    def pool(self) -> tuple[Query, Pool]:
        """The query with features for its tables, and its pool. The rows as sent are kept for a freeze."""
        if self._prepared is None:
            self._prepared = self._make_pool(
                replace(self.query, overwrite_features=is_table(self.query.unlabeled))
            )
        return self._prepared

    def given(self) -> Guesses | None:
        query, outputs = self.query, self.checked.given.outputs
        if query.model_labels is not None and query.model_confidence is not None:
            return self._guesses(Predictions(query.model_labels, 1 - query.model_confidence), Source.CALLER)
        return None if outputs is None else self._guesses(self._predicted(outputs), Source.CALLER)

    def previous(self) -> Guesses | None:
        previous, probabilities = self.query.previous_predictions, self.checked.given.outputs
        if previous is None or probabilities is None or previous.min() < 0:
            return None
        doubts = 1 - probabilities[np.arange(len(previous)), previous]
        return self._guesses(Predictions(previous, doubts), Source.CALLER)

    def current(self) -> Guesses | None:
        if given := self.given():
            return given
        rows = self.rows
        predictions = self._fitted(self.pool()[1], rows.labels, rows.classes, rows.pool, rows.labeled)
        return predictions and self._guesses(predictions, Source.SERVER)

    def frozen(self, taught: Mask, open_rows: Indices) -> Guesses | None:
        """Rows and classes are sorted by their hashes, so the model gets the same bits in every round."""
        query, rows, target, self._prepared = self.query, self.rows, self.rows.target, None
        if rows.labeled is None or not taught.any():
            return None
        classes = target.classes_in(rows.labels[taught])
        classes = classes[np.argsort(rows.classes[classes])]
        positions = np.full(len(rows.classes), -1)
        positions[classes] = np.arange(len(classes))
        labels = target.recoded(rows.labels[taught], positions, len(classes))
        by_content = np.lexsort((target.sort_keys(labels), rows.labeled[taught]))
        training, labels = np.flatnonzero(taught)[by_content], labels[by_content]
        hashes = np.append(rows.pool, rows.labeled[open_rows])
        order = np.argsort(hashes)
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        then = replace(
            query,
            strategy=Auto(),  # some strategies have a classifier of their own, and `predict` has no strategy
            unlabeled=_interleaved(query.unlabeled, _taken(query.labeled, open_rows), order, places),
            labeled=_taken(query.labeled, training),
            labels=labels,
            classes=[query.classes[at] for at in classes],
            class_count=len(classes),
            overwrite_features=True,
        )
        try:
            pool = self._make_pool(then.without_predictions())[1]
        except InvalidInput:
            self.pool()  # names the fault at its place in the request
            raise
        fitted = self._fitted(pool, labels, rows.classes[classes], hashes[order], rows.labeled[training])
        if fitted is None:
            return None
        fitted = fitted._replace(labels=target.recoded(fitted.labels, classes, len(rows.classes)))
        return self._guesses(fitted, Source.SERVER)[places]

    def teach(self, count: int) -> Indices:
        if self.query.model_labels is not None and (given := self.given()):
            return self.best(given.doubts, count)
        query, pool = self.pool()
        self.result = select_from(pool, self.result.scaling, query)
        return self.result.indices

    def best(self, chances: Floats, count: int) -> Indices:
        """At most `count` eligible rows of the highest chances for their cost, and copies last."""
        is_copy, rows = copies(self.ledger), np.flatnonzero(~self.ledger.blocked)
        scores, budget = chances.astype(np.float64), replace(self.budget, count=count)
        if self.query.costs is not None and budget.limit == np.inf:
            scores /= prices_of(budget.costs, rows)
            scores /= max(scores.max(), 1)
        scores -= is_copy
        ties = self.run.lottery(self.rows.pool[rows], "ties")
        picks = _bought(rows[np.lexsort((ties, -scores[rows], is_copy[rows]))], chances, is_copy, budget)
        repeats = is_copy[picks].sum()
        warnings = (
            [f"the last {repeats} picks are copies of labeled, pending or picked rows"] if repeats else []
        )
        self.result = replace(self.result, indices=picks, scores=scores[picks], warnings=warnings)
        return picks

    def _make_pool(self, query: Query) -> tuple[Query, Pool]:
        query = self._prepare(query, self.run)
        pool, space = make_pool(query, self.run)
        self.result = replace(self.result, scaling=space.scaling, scale=pool.scale)
        return query, pool

    def _fitted(
        self, pool: Pool, labels: Labels, names: Hashes, hashes: Hashes, labeled: Hashes | None
    ) -> Predictions | None:
        """`names`, `hashes` and `labeled` are the hashes of this pool's classes, rows and labeled rows."""
        target = pool.target
        if pool.has_model:
            self.result = replace(self.result, classifier=pool.classifier_name)
        elif not len(labels):
            return None
        predictions = self._predicted(pool.outputs) if pool.has_model else usual_label(pool, labels)
        if labeled is not None:
            copy_labels(target, predictions, hashes, labeled, labels, names)
        return predictions

    def _predicted(self, outputs: Floats) -> Predictions:
        target = self.rows.target
        if (predictions := target.predict(outputs, self.tolerance)) is None:
            raise InvalidInput(
                target.model_fields[0], "are missing; without them a model serves only for picking"
            )
        return predictions

    def _guesses(self, predictions: Predictions, source: Source) -> Guesses:
        labels, doubts, intervals = predictions
        start = np.full(len(labels), UNKNOWN_DOUBT) if doubts is None else doubts
        return Guesses(
            labels, self.rows.keys(labels), start, source, intervals=intervals, has_doubts=doubts is not None
        )


def _bought(ranked: Indices, chances: Floats, is_copy: Mask, budget: Budget) -> Indices:
    """The part of a ranking that fits with the highest sum of chances. Copies need all other rows in it."""
    distinct = ranked[~is_copy[ranked]]
    if budget.limit == np.inf or len(budget.prefix(distinct)) == len(distinct):
        return budget.prefix(ranked)
    worths, costs = chances[distinct].astype(np.float64), budget.costs[distinct]
    picks = distinct[knapsack(worths, costs, budget.limit, budget.count)]
    return picks if budget.fits(picks) else _bought(ranked, chances, is_copy, budget.tightened())


def usual_label(pool: Pool, labels: Labels) -> Predictions:
    """For labels too few or too alike to learn from. The doubt is Laplace's rule of succession."""
    middle = np.full(pool.size, np.argsort(pool.target.sort_keys(labels))[len(labels) // 2])
    doubts = None if pool.target.needs_tolerance else np.full(pool.size, 1 / (len(labels) + 2))
    return Predictions(labels[middle], doubts)


def copy_labels(
    target: Target, predictions: Predictions, hashes: Hashes, labeled: Hashes, labels: Labels, names: Hashes
) -> None:
    """A copy of a labeled row gets that row's label, unless people gave its copies different ones."""
    if target.needs_tolerance:  # a measurement need not repeat
        return
    keys = target.hashes(labels, names)
    assert predictions.doubts is not None
    known = np.flatnonzero(among(hashes, labeled))
    order = np.lexsort((keys, labeled))
    first, end = (np.searchsorted(labeled[order], hashes[known], side) for side in ("left", "right"))
    agreed = keys[order[first]] == keys[order[end - 1]]
    predictions.labels[known[agreed]], predictions.doubts[known[agreed]] = labels[order[first[agreed]]], 0


def _rows(query: Query, checked: Checked, run: Run) -> Rows:
    for field, count, what in (
        ("receipts", len(checked.labels), "labels"),
        ("pending_receipts", len(query.pending), "pending rows"),
    ):
        receipts: Sequence[str] = getattr(query, field)
        check_length(field, len(receipts) or count, count, what)
    classes, labeled = hash_texts(query.classes), None
    if query.unlabeled is not None:
        pool = hash_rows(query.unlabeled, run)
        labeled = hash_rows(query.labeled, run) if len(checked.labels) else pool[:0]
    elif query.model_labels is not None and query.model_confidence is not None:
        pool = hash_guesses(classes[query.model_labels], query.model_confidence)
        if query.labeled_model_labels is not None and query.labeled_model_confidence is not None:
            labeled = hash_guesses(classes[query.labeled_model_labels], query.labeled_model_confidence)
    else:
        field = next(field for field in checked.target.model_fields if getattr(query, field) is not None)
        pool, twins = hash_rows(getattr(query, field), run), getattr(query, f"labeled_{field}", None)
        if twins is not None:
            labeled = hash_rows(twins, run) if len(twins) else pool[:0]
    return Rows(
        target=checked.target,
        pool=pool,
        labeled=labeled,
        labels=checked.labels,
        classes=classes,
        has_features=query.unlabeled is not None,
        receipts=query.receipts,
        pending=np.asarray(query.pending, np.intp),
        pending_receipts=query.pending_receipts,
        exclude=checked.exclude,
    )


def _taken(rows: Matrix, places: Indices) -> Matrix:
    return rows.iloc[places].reset_index(drop=True) if is_table(rows) else rows[places]


def _interleaved(first: Matrix, second: Matrix, order: Indices, places: Indices) -> Matrix:
    """The rows of both in this `order`, whose inverse is `places`."""
    if is_table(first):
        import pandas as pd

        categories = {name: "category" for name, cells in first.items() if cells.dtype == "category"}
        return _taken(pd.concat([first, second]), order).astype(categories)
    if sparse.issparse(first):
        return sparse.vstack([first, sparse.csr_array(second)], "csr")[order]
    joined = np.empty((len(order), first.shape[1]), first.dtype)
    joined[places[: len(first)]] = first
    joined[places[len(first) :]] = second.toarray() if sparse.issparse(second) else second
    return joined
