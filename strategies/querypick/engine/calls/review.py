"""Labels that are probably wrong."""

from dataclasses import replace

import numpy as np

from querypick.common.errors import Refusal
from querypick.engine.calls.identity import hash_rows
from querypick.engine.calls.request import Prepare
from querypick.engine.checks import check_offer, check_options
from querypick.engine.query import Answer, Query
from querypick.strategies.numerics.arrays import Hashes, Matrix
from querypick.strategies.run import Run
from querypick.strategies.space.scaling import normalise
from querypick.strategies.targets import target_of
from querypick.strategies.targets.base import LabeledRows


def review(query: Query, run: Run, prepare: Prepare) -> Answer:
    """The `batch_size` labeled rows whose labels are likeliest to be wrong, with that chance as the score."""
    check_options(query)
    check_offer(query, "predictions", "review")
    reviewing = _Reviewing(query, run, prepare)
    found = target_of(query).review(query, reviewing)
    worst = np.lexsort((found.tickets, -found.scores))[: query.most_picks(len(found.scores))]
    return replace(
        reviewing.answer,
        indices=worst,
        scores=found.scores[worst],
        suggested=found.suggested[worst],
        predictions=found.consensus,
        needs_vote=found.needs_vote,
    )


class _Reviewing:
    """Implements `Reviewing`. `answer` has what the reply is to say about the work that was done."""

    def __init__(self, query: Query, run: Run, prepare: Prepare) -> None:
        self.run, self.classifier, self.answer = run, query.classifier, Answer()
        self._query, self._prepare = query, prepare

    def tickets(self, content: Matrix) -> Hashes:
        return self.run.lottery(hash_rows(content, self.run), "review")

    def rows(self) -> LabeledRows:
        """They are scaled without their labels, which must stay held out."""
        query, run = self._query, self.run
        try:
            query = self._prepare(replace(query, unlabeled=query.labeled, labeled=None, labels=None), run)
            assert query.unlabeled is not None
            features, none, space = normalise(query.unlabeled, query.unlabeled[:0], query.scaling, run)
        except Refusal as error:
            error.field = "labeled" if error.field == "unlabeled" else error.field
            raise
        prior = None
        if query.class_similarity is not None and query.classifier == "auto":
            prior = target_of(query).prior([features, none], query.class_similarity, query.column_groups, run)
        self.answer = Answer(classifier=query.classifier, scaling=space.scaling, scale=space.scale)
        return LabeledRows(features, query.column_groups, None if prior is None else prior.scores)
