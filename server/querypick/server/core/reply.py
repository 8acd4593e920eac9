"""The engine's result, as one message or as a stream of them."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

from querypick.common.choices import Task
from querypick.common.results import Column
from querypick.engine import Answer
from querypick.engine.goals.status import Status
from querypick.server.core.labels import KINDS
from querypick.v1 import service_pb2 as pb
from querypick.v1 import sizes
from querypick.v1.arrays import append_array
from querypick.v1.parameters import choices, encode_strategy
from querypick.v1.table_pb2 import ColumnReport, ColumnType

_CLASSIFIERS = choices(pb.Classifier.DESCRIPTOR)
_SCALINGS = choices(pb.Scaling.DESCRIPTOR)
# Classification goes unsaid, as in replies from before there were tasks.
_TASKS = choices(pb.Task.DESCRIPTOR) | {"classification": pb.TASK_UNSPECIFIED}
_STAGES = choices(pb.Stage.DESCRIPTOR)
_COLUMN_TYPES = choices(ColumnType.DESCRIPTOR)


@dataclass(frozen=True)
class Reply:
    """A result, with the names that the engine does not know."""

    result: Answer
    task: Task
    classes: Sequence[str]
    ids: Sequence[str]
    columns: Sequence[Column] = ()
    encoder: str = ""

    def whole(self) -> pb.SelectQueriesResponse:
        """The unary reply."""
        response = self._summary()
        response.picks.extend(self._picks())
        if self._pool_rows():
            self._fill_pool(response.pool, slice(0, None))
        return response

    def parts(self) -> Iterator[pb.StreamSelectQueriesResponse]:
        """The streamed reply, in messages of about a mebibyte."""
        batches = self._pick_batches()
        first = pb.StreamSelectQueriesResponse(result=self._summary())
        first.result.picks.extend(next(batches, ()))
        yield first
        for picks in batches:
            yield pb.StreamSelectQueriesResponse(more_picks=pb.MorePicks(picks=picks))
        row_bytes = self._shape().pool_row_bytes(score_pool=True, signals=True)
        step = max(sizes.CHUNK_BYTES // row_bytes, 1)
        for start in range(0, self._pool_rows(), step):
            part = pb.StreamSelectQueriesResponse()
            self._fill_pool(part.pool, slice(start, start + step))
            yield part

    def _summary(self) -> pb.SelectQueriesResponse:
        result, signals, strategy = self.result, self.result.signals, self.result.strategy
        return pb.SelectQueriesResponse(
            classes=self.classes,
            strategy=None if strategy is None else encode_strategy(strategy.name, strategy.model_dump()),
            fell_back=result.fell_back,
            exact=bool(result.exact),
            warnings=result.warnings,
            scaling=_SCALINGS[result.scaling],
            scale=result.scale,
            classifier=_CLASSIFIERS[result.classifier] if result.classifier else pb.CLASSIFIER_UNSPECIFIED,
            distance_before=result.distance_before,
            distance_after=result.distance_after,
            signals=None
            if signals is None
            else pb.Signals(ambiguity=signals.ambiguity, unexplored=signals.unexplored, kappa=signals.kappa),
            encoder=self.encoder,
            cost=result.cost,
            task=_TASKS[self.task],
            columns=[
                ColumnReport(name=column.name, type=_COLUMN_TYPES[column.type], note=column.note)
                for column in self.columns
            ],
            **_job_fields(result.status),
        )

    def _picks(self) -> Iterator[pb.Pick]:
        result, masses = self.result, self.result.masses
        for rank, (index, score) in enumerate(
            zip(self.result.indices.tolist(), self.result.scores.tolist(), strict=True)
        ):
            pick = pb.Pick(index=index, id=self.ids[index] if self.ids else "", score=score)
            if result.receipts:
                pick.receipt, pick.audit = (
                    result.receipts[rank],
                    result.audit is not None and bool(result.audit[rank]),
                )
            if result.suggested is not None:
                KINDS[self.task].write_suggestion(pick, result.suggested[rank])
            if masses is not None:
                its = pick.masses
                its.empty, its.ignorance = masses.empty.item(rank), masses.ignorance.item(rank)
                append_array(its, "classes", masses.classes[rank])
            yield pick

    def _pick_batches(self) -> Iterator[list[pb.Pick]]:
        longest_id = (
            max((len(self.ids[row].encode()) for row in self.result.indices), default=0) if self.ids else 0
        )
        step = max(sizes.CHUNK_BYTES // (self._shape().pick_bytes() + longest_id), 1)
        picks = self._picks()
        return iter(lambda: list(islice(picks, step)), [])

    def _shape(self) -> sizes.ReplyShape:
        masses = 0 if self.result.masses is None else self.result.masses.classes.shape[1] + 2
        return sizes.ReplyShape(masses, sizes.label_bytes(self.task, len(self.classes)), predicts=True)

    def _pool_rows(self) -> int:
        lists = (self.result.pool_scores, self.result.predictions)
        return max((len(values) for values in lists if values is not None), default=0)

    def _fill_pool(self, pool: pb.PoolScores, rows: slice) -> None:
        result, masses = self.result, self.result.pool_masses
        lists = {
            "scores": result.pool_scores,
            "outliers": result.pool_outliers,
            "confidence": result.confidence,
            "needs_vote": result.needs_vote,
        }
        if masses is not None:
            lists.update(
                class_masses=masses.classes, empty_masses=masses.empty, ignorance_masses=masses.ignorance
            )
        if result.intervals is not None:
            lists.update(interval_low=result.intervals[:, 0], interval_high=result.intervals[:, 1])
        pool.first_row = rows.start
        if result.predictions is not None:
            KINDS[self.task].write_predictions(pool, result.predictions[rows])
        for field, values in lists.items():
            if values is not None:
                append_array(pool, field, values[rows])


def _job_fields(status: Status | None) -> dict[str, Any]:
    if status is None:
        return {}
    fields = asdict(status)
    fields["error_bound" if status.found is None else "recall_bound"] = fields.pop("proved")
    accuracy = fields.pop("accuracy")
    return {
        "done": status.stage == "done",
        "accuracy": accuracy,
        "goal": fields | {"stage": _STAGES[status.stage]},
    }
