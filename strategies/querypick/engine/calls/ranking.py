"""How `Find` ranks the rows."""

from dataclasses import replace

import numpy as np

from querypick.common.errors import InvalidInput
from querypick.common.phrases import quoted
from querypick.engine.calls.request import Prepare, Request
from querypick.engine.goals.base import Guesses
from querypick.engine.goals.find import Find
from querypick.engine.query import Query, is_table
from querypick.strategies.models.retrieval import Candidates, wanted_chances
from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.numerics.once import once
from querypick.strategies.run import Run
from querypick.strategies.space.scaling import normalise


class FindRequest(Request):
    """The ranking decides how many labels the search takes, and never whether its recall is proved."""

    def __init__(self, query: Query, goal: Find, run: Run, prepare: Prepare) -> None:
        super().__init__(query, goal, run, prepare)
        self._wanted = _position(goal.wanted, self.query, self.rows.target.classes_in(self.rows.labels))
        self._found = self.rows.target.has_class(self.rows.labels, self._wanted)

    def current(self) -> Guesses | None:
        """The wanted class for every row, with the chance of it as the doubt."""
        chances = self._chances
        if chances is None:
            return None
        wanted = np.full(len(chances), self._wanted)
        return Guesses(wanted, self.rows.classes[wanted], chances)

    def teach(self, count: int) -> Indices:
        """The likeliest rows; or the strategy's picks, while nothing is known of the wanted class."""
        return super().teach(count) if self._chances is None else self.best(self._chances, count)

    @once
    def _chances(self) -> Floats | None:
        query = self.query
        if self.checked.given.outputs is not None:
            return self.checked.given.outputs[:, self._wanted].astype(np.float64)
        if query.model_labels is not None and query.model_confidence is not None:
            others = (1 - query.model_confidence) / max(self.checked.classes - 1, 1)
            return np.where(query.model_labels == self._wanted, query.model_confidence, others)
        query = self._prepare(query, self.run)
        likeness = np.zeros(len(self.rows.pool) + len(self.rows.labels))
        if (
            query.class_similarity is not None
            and (named := query.class_similarity[:, self._wanted]).max() > 0
        ):
            likeness = named / named.max()
        if self._found.any() or likeness.any():
            return self._learned(query, likeness)
        # Other classes' names would make the strategy seek their boundaries, where it should explore.
        self._prepared = self._make_pool(replace(query, class_similarity=None))
        return None

    def _learned(self, query: Query, likeness: Floats) -> Floats:
        rows, size, unlabeled = self.rows, len(self.rows.pool), query.unlabeled
        assert unlabeled is not None
        assert rows.labeled is not None
        features, labeled, space = normalise(
            unlabeled,
            query.labeled if len(rows.labels) else unlabeled[:0],
            query.scaling,
            self.run,
            labels=rows.target.codes(rows.labels),
            overwrite=is_table(self.query.unlabeled),
        )
        self.result = replace(self.result, scaling=space.scaling, scale=space.scale)
        words = query.words(self.run) if query.words and len(rows.labels) else None
        return wanted_chances(
            Candidates(features, rows.pool, likeness[:size], None if words is None else words[:size]),
            Candidates(labeled, rows.labeled, likeness[size:], None if words is None else words[size:]),
            self._found,
            self.run,
            query.column_groups,
        )


def _position(wanted: str, query: Query, labeled_classes: Indices) -> int:
    """Of the wanted class. Another spelling of it among the labels would teach the search to avoid it."""
    used = [query.classes[label] for label in labeled_classes]
    for name in used if wanted not in used else ():
        if name.strip().casefold() == wanted.strip().casefold():
            problem = "the labels spell this class {value}; use that spelling"
            raise InvalidInput("goal.find.wanted", problem, value=quoted(name))
    if wanted not in query.classes:
        raise InvalidInput("goal.find.wanted", "{value} is not in `classes`", value=quoted(wanted))
    return query.classes.index(wanted)
