"""The parts of a request that are not data, read into plain values."""

from dataclasses import dataclass
from typing import Any

from querypick.server.settings import Settings
from querypick.server.upload import check_limit
from querypick.strategies import InvalidInput, Strategy, make_strategy
from querypick.v1.errors import invalid
from querypick.v1.parameters import decode_choice, decode_strategy, refuse_unknown
from querypick.v1.service_pb2 import Classifier, Scaling, SelectQueriesRequest
from querypick.v1.sizes import DEFAULT_BATCH_SIZE
from querypick.v1.table_pb2 import ColumnType


@dataclass(frozen=True)
class Options:
    """What the caller asks for."""

    strategy: Strategy
    batch_size: int
    classifier: Any
    scaling: Any
    score_pool: bool
    signals: bool
    seed: int
    column_types: dict[str, str]

    @classmethod
    def read(cls, request: SelectQueriesRequest, settings: Settings) -> "Options":
        """Check the request's choices and fill in their defaults."""
        batch_size = request.batch_size if request.HasField("batch_size") else DEFAULT_BATCH_SIZE
        if not batch_size:
            raise invalid("batch_size", "must be at least 1")
        return cls(
            strategy=_read_strategy(request),
            batch_size=batch_size,
            classifier=decode_choice(Classifier.DESCRIPTOR, request.classifier, "classifier") or "logistic",
            scaling=decode_choice(Scaling.DESCRIPTOR, request.scaling, "scaling") or "auto",
            score_pool=request.score_pool,
            signals=request.signals,
            seed=request.seed,
            column_types=_read_column_types(request, settings),
        )


def _read_strategy(request: SelectQueriesRequest) -> Strategy:
    refuse_unknown(request.strategy)
    try:
        return make_strategy(*decode_strategy(request.strategy))
    except InvalidInput as error:
        raise invalid(error.field, error.problem) from None


def _read_column_types(request: SelectQueriesRequest, settings: Settings) -> dict[str, str]:
    check_limit(settings, "max_columns", len(request.column_types), "column_types has {} entries")
    if request.column_types and not request.unlabeled.HasField("table"):
        raise invalid("column_types", "applies only when `unlabeled` is a table")
    types: dict[str, str] = {}
    for column in request.column_types:
        kind = decode_choice(ColumnType.DESCRIPTOR, column.type, "column_types")
        if kind is None or column.name in types:
            raise invalid("column_types", f"column {column.name!r:.80} must be given exactly one type")
        types[column.name] = kind
    return types
