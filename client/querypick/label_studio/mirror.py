"""A copy of the project's tasks in memory, so that later rounds read only what changed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from querypick.common.numerals import parse_number
from querypick.label_studio.api import ProjectApi
from querypick.label_studio.errors import LabelStudioError
from querypick.label_studio.inputs import look_up
from querypick.label_studio.kinds import Kind, finite
from querypick.label_studio.records import Annotation, Counts, Label, Task, name_tasks
from querypick.label_studio.sources import Source


class Verdict(NamedTuple):
    label: Label | None
    votes: tuple[Label, ...] = ()

    @property
    def tied(self) -> bool:
        return self.label is None and bool(self.votes)


def tally(annotations: Sequence[Annotation], kind: Kind) -> Verdict:
    """Ground truth decides; otherwise each annotator's latest label is a vote.

    A skip is no vote, even though it keeps whatever was ticked when the annotator skipped.
    """
    cast = [
        (annotation, label)
        for annotation in sorted(annotations, key=lambda annotation: annotation.updated_at)
        if not annotation.was_cancelled and (label := kind.read(annotation.result)) is not None
    ]
    deciding = [(annotation, label) for annotation, label in cast if annotation.ground_truth] or cast
    # Annotations whose author was deleted cannot be told apart, so each of them counts.
    votes = tuple({annotation.completed_by or object(): label for annotation, label in deciding}.values())
    return Verdict(kind.combine(votes) if votes else None, votes)


@dataclass(frozen=True, slots=True)
class TaskState:
    row: Any = field(repr=False)
    cost: float | None = field(repr=False)
    verdict: Verdict
    finished: bool
    skips: int
    answers: tuple[tuple[int | None, datetime], ...]  # who annotated or skipped, and when

    @property
    def untouched(self) -> bool:
        return not self.finished and not self.answers


class Mirror:
    """Only a cache: a new one is as good, apart from the time to fill it."""

    def __init__(self, api: ProjectApi, kind: Kind, source: Source, cost_field: str | None = None) -> None:
        self.kind, self.source, self.cost_field = kind, source, cost_field
        self.tasks: dict[int, TaskState] = {}
        self.postponed: set[int] = set()  # of the untouched tasks
        self._api = api
        self._read_up_to: datetime | None = None

    def refresh(self, before: Counts) -> None:
        """Catch up with the project, whose counts were `before` a moment ago."""
        last_change = self._api.last_change()
        if self._read_up_to is not None:
            self.tasks = dict(sorted((self.tasks | self._read(self._read_up_to)).items()))
        if self._read_up_to is None or not self._adds_up(before, self._api.project().counts):
            self.tasks = self._read(None)
        self._read_up_to = last_change
        drafted = self._api.tasks_with_drafts() & {t for t, state in self.tasks.items() if state.untouched}
        self.postponed = {task for task in drafted if task in self.postponed or self._api.is_postponed(task)}

    def usable(self) -> list[int]:
        """The tasks that can be ranked."""
        usable = self.source.usable(
            {t: state.row for t, state in self.tasks.items() if state.row is not None}
        )
        if not usable and any(state.untouched for state in self.tasks.values()):
            raise LabelStudioError(f"no task has {self.source.description}")
        return usable

    def labels(self) -> dict[int, Label]:
        return {t: label for t, state in self.tasks.items() if (label := state.verdict.label) is not None}

    def is_free(self, task: int) -> bool:
        """Whether nobody has annotated, skipped or postponed the task."""
        return self.tasks[task].untouched and task not in self.postponed

    def costs(self, tasks: Sequence[int]) -> list[float]:
        """Without a field, each task costs 1. One that has been answered needs no cost."""
        if lacking := [t for t in tasks if self.tasks[t].cost is None and self.tasks[t].untouched]:
            raise LabelStudioError(
                f"--cost needs a number, 0 or more, in {self.cost_field!r}; see {name_tasks(lacking)}"
            )
        return [self.tasks[task].cost or 0 for task in tasks]

    def _read(self, changed_since: datetime | None) -> dict[int, TaskState]:
        data = self.source.reads_data or self.cost_field is not None
        tasks = self._api.tasks(changed_since, data=data, predictions=self.source.reads_predictions)
        return {task.id: self._digest(task) for task in tasks}

    def _cost(self, task: Task) -> float | None:
        value = 1 if self.cost_field is None else look_up(task.data, self.cost_field)
        cost = finite(parse_number(value.strip()) if isinstance(value, str) else value)
        return cost if cost is not None and cost >= 0 else None

    def _digest(self, task: Task) -> TaskState:
        return TaskState(
            row=self.source.read(task),
            cost=self._cost(task),
            verdict=tally(task.annotations, self.kind),
            finished=task.is_labeled,
            skips=sum(annotation.was_cancelled for annotation in task.annotations),
            answers=tuple((a.completed_by, a.updated_at) for a in task.annotations),
        )

    def _adds_up(self, before: Counts, after: Counts) -> bool:
        """Deletions and bulk actions leave no time stamp, but they show in the counts."""
        states = self.tasks.values()
        skips = sum(state.skips for state in states)
        mine = Counts(
            tasks=len(states),
            finished=sum(state.finished for state in states),
            annotations=sum(len(state.answers) for state in states) - skips,
            skips=skips,
        )
        return all(min(a, b) <= count <= max(a, b) for a, count, b in zip(before, mine, after, strict=True))
