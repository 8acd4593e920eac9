"""What tasks are ranked by: their data, the labels that a model gave them, or its regions' scores."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from querypick.label_studio.config import LabelConfig
from querypick.label_studio.inputs import ImageFields, Inputs
from querypick.label_studio.kinds import Kind, finite
from querypick.label_studio.records import ModelLabel, Prediction, Task, name_tasks


class Source(ABC):
    reads_data: bool = True
    reads_predictions: ClassVar[bool] = False

    @property
    @abstractmethod
    def description(self) -> str:
        """What a task needs in order to be ranked."""

    @property
    def warnings(self) -> list[str]:
        """About the rows that `usable` was last given."""
        return []

    @abstractmethod
    def read(self, task: Task) -> Any | None:
        """The task's row, or None if it has nothing to rank it by."""

    def usable(self, rows: Mapping[int, Any]) -> list[int]:
        return list(rows)

    @abstractmethod
    def arguments(self, pool: Sequence[Any], labeled: Sequence[Any]) -> dict[str, Any]:
        """These rows, as `Client.select` takes them."""

    def drop_data(self, cause: str) -> bool:
        """Go on without the tasks' data, which the service has refused. False if that is no way out."""
        return False


class TaskData(Source):
    def __init__(self, inputs: Inputs, config: LabelConfig, column_types: Mapping[str, str]) -> None:
        self.inputs = inputs
        self._options = {"descriptions": config.descriptions or None, "column_types": column_types or None}

    @property
    def description(self) -> str:
        return self.inputs.description

    @property
    def warnings(self) -> list[str]:
        return self.inputs.warnings if isinstance(self.inputs, ImageFields) else []

    def read(self, task: Task) -> Any | None:
        return self.inputs.read(task.data)

    def usable(self, rows: Mapping[int, Any]) -> list[int]:
        return self.inputs.usable(rows)

    def arguments(self, pool: Sequence[Any], labeled: Sequence[Any]) -> dict[str, Any]:
        rows = self.inputs.stack([*pool, *labeled])
        parts = {"unlabeled": rows[: len(pool)], "labeled": rows[len(pool) :] if labeled else None}
        return parts | self._options


class ModelLabels(Source):
    """The label and score of each task's own prediction."""

    reads_data, reads_predictions = False, True

    def __init__(self, version: str, kind: Kind) -> None:
        self._version, self._kind = version, kind

    @property
    def description(self) -> str:
        return f"a prediction of {self._version!r} that fits the label config"

    def read(self, task: Task) -> ModelLabel | None:
        for latest in task.predicted_by(self._version)[-1:]:
            if (label := self._kind.read(latest.result)) is not None:
                return ModelLabel(label, latest.score)
        return None

    def arguments(self, pool: Sequence[ModelLabel], labeled: Sequence[ModelLabel]) -> dict[str, Any]:
        twins = self._kind.model_arguments(labeled) if labeled else {}
        return self._kind.model_arguments(pool) | {f"labeled_{name}": rows for name, rows in twins.items()}


class _Scored(NamedTuple):
    task: int
    is_open: bool  # nobody has annotated it
    scores: list[float] | None  # None without a prediction
    data: Any | None


class RegionScores(Source):
    """Each predicted region is an item. Data keeps the order varied, if every open task has some."""

    reads_predictions = True

    def __init__(self, version: str | None, control: str, data: TaskData | None) -> None:
        self._version, self._control, self._data = version, control, data
        self.reads_data = data is not None
        self._readable: set[int] = set()  # the tasks whose data is sent
        self._warnings: list[str] = []
        self._refusal: str | None = None

    @property
    def description(self) -> str:
        return "a prediction"

    @property
    def warnings(self) -> list[str]:
        if self._refusal is None:
            return self._warnings
        return [*self._warnings, f"ranked by the predictions alone: {self._refusal}"]

    def read(self, task: Task) -> _Scored:
        predictions = [] if self._version is None else task.predicted_by(self._version)
        scores = self._scores(predictions[-1]) if predictions else None
        is_open = all(annotation.was_cancelled for annotation in task.annotations)
        return _Scored(task.id, is_open, scores, self._data.read(task) if self._data else None)

    def usable(self, rows: Mapping[int, _Scored]) -> list[int]:
        self._warnings, pool = [], [row for row in rows.values() if row.is_open]
        if pool and not any(row.scores for row in pool):
            self._warnings.append(
                "no predicted region has a score, so the order cannot follow a model's doubt"
            )
        elif unseen := [row.task for row in pool if row.scores is None]:
            cause = f"for want of a prediction of {self._version!r}"
            self._warnings.append(f"served after the doubtful tasks, {cause}: {name_tasks(unseen)}")
        if self._data and self._refusal is None:
            data = {task: row.data for task, row in rows.items() if row.data is not None}
            self._readable = set(self._data.usable(data))
            self._warnings += self._data.warnings
            if lacking := [row.task for row in pool if row.task not in self._readable]:
                self._readable = set()
                cause = f"for want of {self._data.description}: {name_tasks(lacking)}"
                self._warnings.append(f"ranked by the predictions alone, {cause}")
        return list(rows)

    def arguments(self, pool: Sequence[_Scored], labeled: Sequence[_Scored]) -> dict[str, Any]:
        scores = [row.scores or [] for row in pool]
        unit = max(1, max((score for row in scores for score in row), default=1))  # some models give percents
        # The score is the item's margin, so that doubt grows all the way down, as Label Studio reads a score.
        items = [[[(1 + score / unit) / 2, (1 - score / unit) / 2] for score in row] for row in scores]
        if not (self._data and self._readable):
            return {"item_probabilities": items}
        covered = [row.data for row in labeled if row.task in self._readable]
        return self._data.arguments([row.data for row in pool], covered) | {"item_probabilities": items}

    def drop_data(self, cause: str) -> bool:
        if had_data := bool(self._readable):
            self._readable, self._refusal = set(), cause
        return had_data

    def _scores(self, prediction: Prediction) -> list[float]:
        """A region without a score has the prediction's."""
        parts = prediction.result if isinstance(prediction.result, list) else []
        parts = [part for part in parts if isinstance(part, dict)]
        # A <Rectangle> and its <Labels> are two parts with one id, and either may have the score.
        by_id = {str(part["id"]): s for part in parts if "id" in part and (s := _score(part)) is not None}
        regions = [part for part in parts if part.get("from_name") == self._control]
        if not regions:  # models give a 0 there for want of any score
            return [max(prediction.score, 0)] if prediction.score else []
        scores = [
            by_id.get(str(region.get("id")), prediction.score) if (own := _score(region)) is None else own
            for region in regions
        ]
        return [max(score, 0) for score in scores if score is not None]


def _score(part: dict[str, Any]) -> float | None:
    value = part.get("value")
    return finite(part.get("score", value.get("score") if isinstance(value, dict) else None))
