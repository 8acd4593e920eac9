"""One call's work, from its first message to its reply. Knows no transport."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np

from querypick import features
from querypick.common.errors import InvalidInput, LimitExceeded
from querypick.engine import Query, predict, review, select
from querypick.engine.budget import checked_budget
from querypick.engine.checks import label_codes
from querypick.engine.goals.base import Goal
from querypick.engine.goals.complete import Complete
from querypick.engine.goals.find import Find
from querypick.engine.query import is_table
from querypick.features.columns.reading import Parsed
from querypick.server.core import cost
from querypick.server.core.capacity import Capacity, Claim
from querypick.server.core.inputs import TableInput
from querypick.server.core.reply import Reply
from querypick.server.core.upload import Upload, check_limit
from querypick.server.settings import ServerSettings
from querypick.strategies import Run, make_strategy
from querypick.v1.fields import FIELDS, Call, Form
from querypick.v1.parameters import decode_strategy, plain_value
from querypick.v1.service_pb2 import Chunk, SelectQueriesRequest
from querypick.v1.sizes import MIB

_NOT_FOR_THE_QUERY = {"seed", "classes", "column_types", "descriptions"}  # the job and its upload read these
_RANKS_ROWS = ("probabilities", "item_probabilities", "model_spread", "member_values")  # without features


class Job:
    """Call `add` for the request and each chunk, then `finish`, then `run`."""

    def __init__(
        self,
        request: SelectQueriesRequest,
        settings: ServerSettings,
        capacity: Capacity,
        text_model: features.TextModel,
        image_model: features.ImageModel,
        held: int,
        call: Call,
        reply_copies: int,
    ) -> None:
        self._settings, self._capacity, self._text_model = settings, capacity, text_model
        self._image_model, self._held, self._reply_copies = image_model, held, reply_copies
        self.query, self.seed = _read_options(request), request.seed
        self.upload = Upload(request, settings, call)
        # A small request is judged once, with its data.
        self.claim = self._checked_claim() if self.upload.memory > MIB else Claim()

    def add(self, part: SelectQueriesRequest | Chunk) -> None:
        """Take more data, and bring `claim` up to date."""
        before = self.upload.memory
        self.upload.add(part)
        if not self.claim.memory or self.upload.memory != before:
            self.claim = self._checked_claim()

    def finish(self) -> None:
        """Raise if the upload is not whole."""
        self.upload.check_whole()

    def run(self, run: Run, make_room: Callable[[], None] | None = None) -> Reply:
        """Do the work. This blocks.

        What a table's features take is known only once its columns are read, and what a budget buys once
        the costs are sorted. `claim` grows then, and `make_room` must return when that is free, or raise.
        """

        read: features.Featurized | None = None

        def claim_more(columns: Collection[Parsed] = ()) -> None:
            self.claim = self._checked_claim(columns)
            if make_room:
                make_room()

        def prepare(query: Query, run: Run) -> Query:
            nonlocal read
            if not is_table(query.unlabeled):
                return query
            read = features.featurize(
                query.unlabeled,
                query.labeled,
                overrides=self.upload.column_types,
                text_model=self._text_model,
                image_model=self._image_model,
                classes=query.classes,
                descriptions=self.upload.descriptions,
                scaling=query.scaling,
                run=run,
                labels=label_codes(query),
                on_read=claim_more,
                required=all(getattr(query, name) is None for name in _RANKS_ROWS),
            )
            return query.with_features(read)

        classes = self.upload.classes()
        self._check_kinds()
        query = replace(
            self.query,
            **self.upload.data(classes),
            classes=classes,
            class_count=len(classes),
            is_all_labeled=self.upload.is_all_labeled,
        )
        if query.budget is not None:
            rows = np.arange(self.upload.rows)
            budget = checked_budget(query.costs, query.budget, query.batch_size, len(rows), barred=rows)
            self.upload.affordable = budget.most_rows(rows)
            claim_more()
        if self.upload.call == "select" and query.goal is None:
            query = prepare(query, run)  # here, so that the tables are freed before the selection
        call = {"select": select, "predict": predict, "review": review}[self.upload.call]
        result = call(query, run, prepare)
        if read is None:
            return Reply(result, query.task, classes, self.upload.ids)
        result = replace(result, scaling=read.scaling, warnings=[*read.warnings, *result.warnings])
        return Reply(result, query.task, classes, self.upload.ids, read.columns, read.encoder)

    def _checked_claim(self, columns: Collection[Parsed] = ()) -> Claim:
        is_open = self.query.batch_size is None and self.query.budget is not None
        asked = (
            "without a batch_size, the budget buys up to {} rows"
            if is_open
            else "batch_size asks for {} rows"
        )
        check_limit(self._settings, "max_batch_size", cost.most_picks(self.upload, self.query), asked)
        claim = cost.estimate(
            self.upload, self.query, self._capacity, self._text_model.dimensions, columns, self._reply_copies
        )
        claim = replace(claim, memory=claim.memory + self._held)
        if claim.memory > self._capacity.large_memory:
            raise LimitExceeded("max_memory_mb", self._too_large(claim.memory, is_final=bool(columns)))
        return claim

    def _too_large(self, memory: int, is_final: bool) -> str:
        """A table declares no length, so it is refused as soon as its first rows are too much."""
        needs = f"{math.ceil(memory / MIB):,} MiB"
        if self.upload.inputs_of(TableInput) and not is_final:
            needs += f" just to read its first {self.upload.rows + self.upload.labeled_rows:,} rows"
        most, budget = self._capacity.large_memory // MIB, self._capacity.memory // MIB
        return (
            f"this call needs about {needs}, but one call may use at most {most:,} of the {budget:,} MiB; "
            "send fewer rows or columns, or raise QUERYPICK_MAX_MEMORY_MB"
        )

    def _check_kinds(self) -> None:
        inputs = [self.upload.inputs.get(name) for name in ("unlabeled", "labeled")]
        kinds = {isinstance(source, TableInput) for source in inputs if source and source.shape[0]}
        if len(kinds) > 1:
            raise InvalidInput("labeled", "must be a table if `unlabeled` is one, and a matrix if that is")


def _read_options(request: SelectQueriesRequest) -> Query:
    """The query without its data. An option that is not set keeps the query's default."""
    options: dict[str, Any] = {
        field.name: plain_value(field, value, field.name)
        for field, value in request.ListFields()
        if FIELDS[field.name].form is Form.OPTION and field.name not in _NOT_FOR_THE_QUERY
    }
    if options.get("batch_size") == 0:
        raise InvalidInput("batch_size", "must be at least 1")
    options["strategy"] = make_strategy(*decode_strategy(request.strategy))
    options["goal"] = _read_goal(request)
    return Query(**options, overwrite_features=True)


def _read_goal(request: SelectQueriesRequest) -> Goal | None:
    kind = request.goal.WhichOneof("kind")
    if kind is None:
        return None
    if kind == "find" and not request.goal.find.wanted:
        raise InvalidInput("goal.find.wanted", "is empty; name the class to find")
    settings = {field.name: value for field, value in getattr(request.goal, kind).ListFields()}
    return Find(**settings) if kind == "find" else Complete(**settings)
