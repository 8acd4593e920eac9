"""The parts of Label Studio's answers that the connector reads."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field

from querypick.common.phrases import listed

Result = list[dict[str, Any]]
Label = str | tuple[str, ...] | float  # a class, tags or a value

_Text = Annotated[str, BeforeValidator(lambda text: text or "")]


class Counts(NamedTuple):
    tasks: int
    finished: int
    annotations: int
    skips: int

    @property
    def answers(self) -> int:
        return self.annotations + self.skips


class ModelLabel(NamedTuple):
    label: Label
    confidence: float | None


class Project(BaseModel):
    label_config: _Text
    sampling: _Text
    model_version: str | None  # Label Studio sets None when the chosen version is deleted
    maximum_annotations: int
    show_collab_predictions: bool
    task_number: int
    finished_task_number: int
    total_annotations_number: int
    skipped_annotations_number: int
    total_predictions_number: int

    @property
    def counts(self) -> Counts:
        return Counts(
            self.task_number,
            self.finished_task_number,
            self.total_annotations_number,
            self.skipped_annotations_number,
        )


class Annotation(BaseModel):
    result: Any
    was_cancelled: bool
    ground_truth: bool
    completed_by: int | None
    updated_at: datetime


class Draft(BaseModel):
    was_postponed: bool


class Prediction(BaseModel):
    id: int
    model_version: _Text
    score: float | None
    result: Any


class Task(BaseModel):
    """A task, with those of its parts that were asked for."""

    id: int
    is_labeled: bool
    updated_at: datetime
    data: dict[str, Any] = Field(default_factory=dict, repr=False)
    annotations: list[Annotation] = Field(default_factory=list)
    predictions: list[Prediction] = Field(default_factory=list)

    def predicted_by(self, version: str) -> list[Prediction]:
        return sorted((p for p in self.predictions if p.model_version == version), key=lambda p: p.id)


def name_tasks(ids: Sequence[int]) -> str:
    return f"task{'s' if len(ids) > 1 else ''} {listed(ids, 5, str)}"


class TaskPage(BaseModel):
    total: int
    tasks: list[Task]


class StoredVersion(BaseModel):
    model_version: _Text
    count: int
    latest: datetime


class LiveModel(BaseModel):
    title: _Text


class Versions(BaseModel):
    """Model versions that have predictions, and connected ML backends."""

    static: list[StoredVersion]
    live: list[LiveModel]

    def is_live(self, version: str | None) -> bool:
        return bool(version) and any(model.title == version for model in self.live)

    def find(self, version: str | None) -> StoredVersion | None:
        return next((stored for stored in self.static if stored.model_version == version), None)

    def count(self, version: str | None) -> int:
        return sum(stored.count for stored in self.static if stored.model_version == version)


class Created(BaseModel):
    created: int


class View(BaseModel):
    """A tab of the Data Manager."""

    data: dict[str, Any] | None

    @property
    def overrides_order(self) -> bool:
        data = self.data or {}
        return bool(data.get("ordering") or (data.get("filters") or {}).get("items"))
