"""Replies, unary or streamed, read into the SDK's results."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import Any

import grpc
import numpy as np
from numpy.typing import NDArray

from querypick.client.progress import OnProgress
from querypick.client.request import Request
from querypick.client.results import GoalStatus, ParameterInfo, Picks, Predictions, StrategyInfo, Suspects
from querypick.common.results import Accuracy, Column, Masses, Milestone, Signals
from querypick.v1 import service_pb2 as pb
from querypick.v1.errors import QueryPickError
from querypick.v1.parameters import decode_choice, decode_strategy
from querypick.v1.table_pb2 import ColumnReport, ColumnType

_POOL_TYPES = {
    "outliers": np.bool_,
    "needs_vote": np.bool_,
} | dict.fromkeys(("predictions", "tag_counts", "tags"), np.int64)
_PREDICTIONS = {"predictions", "values", "tag_counts"}


class ReplyReader:
    """Gathers the messages of one attempt."""

    def __init__(self, request: Request, on_progress: OnProgress | None = None) -> None:
        self._request, self._on_progress = request, on_progress
        self._response: pb.SelectQueriesResponse | None = None
        self._pool: dict[str, list[NDArray[Any]]] = defaultdict(list)

    def read_whole(self, response: pb.SelectQueriesResponse) -> Picks | Predictions | Suspects:
        """Read a unary reply."""
        self._response = response
        self._add_pool(response.pool)
        return self.result()

    def add(self, part: pb.StreamSelectQueriesResponse) -> None:
        """Take one message of a stream."""
        match part.WhichOneof("part"):
            case "progress" if self._on_progress:
                self._on_progress(part.progress.stage, part.progress.done, part.progress.total)
            case "result":
                self._response = part.result
            case "more_picks" if self._response:
                self._response.picks.extend(part.more_picks.picks)
            case "pool":
                self._add_pool(part.pool)

    def result(self) -> Picks | Predictions | Suspects:
        """Once the call has ended well."""
        response = self._response
        if response is None:
            raise QueryPickError(grpc.StatusCode.INTERNAL, "the server's reply held no result")
        pool = {field: np.concatenate(slices) for field, slices in self._pool.items()}
        task = self._checked_task(response)
        labels = self._request.labels
        classes = labels.classes or list(range(len(response.classes)))
        is_used_up = response.done and not pool.keys() & _PREDICTIONS  # no row is left
        if is_used_up:
            pool |= dict.fromkeys(labels.beside_predictions, np.empty(0))
        if is_used_up or pool.keys() & _PREDICTIONS:
            pool["predictions"] = labels.predictions(pool, classes)
        if "interval_low" in pool:
            pool["intervals"] = np.column_stack([pool["interval_low"], pool["interval_high"]])
        shared: dict[str, Any] = {
            "task": task,
            "classes": classes,
            "warnings": list(response.warnings),
            "classifier": decode_choice(pb.Classifier.DESCRIPTOR, response.classifier, "classifier"),
            "encoder": response.encoder or None,
            "columns": list(map(_column, response.columns)),
        }
        if self._request.call == "select":
            return self._picks(response, pool, shared)
        if self._request.call == "predict":
            return Predictions(
                labels=pool["predictions"],
                confidence=pool.get("confidence"),
                intervals=pool.get("intervals"),
                accuracy=_accuracy(response),
                error_bound=_optional(response.goal, "error_bound"),
                done=response.done,
                **shared,
            )
        return Suspects(
            indices=np.array([pick.index for pick in response.picks], np.int64),
            suggested=labels.suggestions(response.picks, classes),
            scores=np.array([pick.score for pick in response.picks], np.float64),
            consensus=pool.get("predictions"),
            needs_vote=pool.get("needs_vote"),
            **shared,
        )

    def _checked_task(self, response: pb.SelectQueriesResponse) -> str:
        """A server that knows no task or budget passes over them, and must not seem to have served them."""
        asked = self._request.options
        task = response.task or pb.TASK_CLASSIFICATION
        if task != asked.task or (
            asked.HasField("budget") and response.picks and not response.HasField("cost")
        ):
            problem = "the server is older than the client, and knows no task or budget; upgrade it"
            raise QueryPickError(grpc.StatusCode.UNIMPLEMENTED, problem)
        return str(decode_choice(pb.Task.DESCRIPTOR, task, "task"))

    def _picks(
        self, response: pb.SelectQueriesResponse, pool: dict[str, Any], shared: dict[str, Any]
    ) -> Picks:
        picks = list(response.picks)  # each pass over the message would wrap them anew
        indices = [pick.index for pick in picks]
        strategy, params = decode_strategy(response.strategy)
        if not response.HasField("strategy"):
            strategy = self._request.options.goal.WhichOneof("kind") or strategy
        return Picks(
            indices=np.array(indices, np.int64),
            ids=indices if self._request.ids is None else [_plain(self._request.ids[row]) for row in indices],
            scores=np.array([pick.score for pick in picks], np.float64),
            receipts=[pick.receipt for pick in picks],
            audit=np.array([pick.audit for pick in picks], bool),
            done=response.done,
            goal=_goal_status(response.goal) if response.HasField("goal") else None,
            masses=_pick_masses(picks),
            pool_scores=pool.get("scores"),
            pool_masses=_pool_masses(pool),
            pool_outliers=pool.get("outliers"),
            strategy=strategy,
            params=params,
            fell_back=response.fell_back,
            exact=response.exact,
            scaling=decode_choice(pb.Scaling.DESCRIPTOR, response.scaling, "scaling") or "none",
            scale=response.scale,
            distance_before=_optional(response, "distance_before"),
            distance_after=_optional(response, "distance_after"),
            signals=_signals(response.signals) if response.HasField("signals") else None,
            cost=_optional(response, "cost"),
            predictions=pool.get("predictions"),
            intervals=pool.get("intervals"),
            confidence=pool.get("confidence"),
            accuracy=_accuracy(response),
            **shared,
        )

    def _add_pool(self, pool: pb.PoolScores) -> None:
        for field, values in pool.ListFields():
            if field.name != "first_row":
                self._pool[field.name].append(np.array(values, _POOL_TYPES.get(field.name, np.float64)))


def read_strategies(response: pb.ListStrategiesResponse) -> list[StrategyInfo]:
    """Read the reply of ListStrategies."""
    return [
        StrategyInfo(
            info.name,
            info.summary,
            info.needs_features,
            info.needs_model,
            tuple(map(_parameter, info.parameters)),
            tuple(info.tasks),
        )
        for info in response.strategies
    ]


def _parameter(info: pb.ParameterInfo) -> ParameterInfo:
    default = info.default_value or None
    return ParameterInfo(info.name, info.type, info.description, default, info.bounds, tuple(info.choices))


def _pick_masses(picks: Sequence[pb.Pick]) -> Masses | None:
    if not picks or not picks[0].HasField("masses"):
        return None
    masses = [pick.masses for pick in picks]
    classes = np.fromiter(chain.from_iterable(mass.classes[:] for mass in masses), np.float64)
    return Masses(
        classes.reshape(len(masses), -1),
        np.array([mass.empty for mass in masses]),
        np.array([mass.ignorance for mass in masses]),
    )


def _pool_masses(pool: dict[str, NDArray[Any]]) -> Masses | None:
    if "empty_masses" not in pool:
        return None
    empty = pool["empty_masses"]
    return Masses(
        pool.get("class_masses", np.empty(0)).reshape(len(empty), -1), empty, pool["ignorance_masses"]
    )


def _signals(signals: pb.Signals) -> Signals:
    return Signals(
        _optional(signals, "ambiguity"), _optional(signals, "unexplored"), _optional(signals, "kappa")
    )


def _column(column: ColumnReport) -> Column:
    return Column(
        column.name, decode_choice(ColumnType.DESCRIPTOR, column.type, "columns") or "", column.note
    )


def _accuracy(response: pb.SelectQueriesResponse) -> Accuracy | None:
    accuracy = response.accuracy
    return Accuracy(accuracy.estimate, accuracy.low, accuracy.high) if response.HasField("accuracy") else None


def _goal_status(status: pb.GoalStatus) -> GoalStatus:
    values: dict[str, Any] = {
        field.name: _optional(status, field.name) if field.has_presence else getattr(status, field.name)
        for field in status.DESCRIPTOR.fields
    }
    values["stage"] = decode_choice(pb.Stage.DESCRIPTOR, status.stage, "stage")
    values["history"] = tuple(Milestone(point.labels, point.bound) for point in status.history)
    return GoalStatus(**values)


def _optional(message: Any, field: str) -> Any:
    return getattr(message, field) if message.HasField(field) else None


def _plain(value: Any) -> Any:
    is_scalar = isinstance(value, np.number | np.bool_ | np.character)
    return value.item() if is_scalar or (hasattr(value, "detach") and not value.ndim) else value
