"""Decide the order: ask the service, and keep what annotators have open at the front."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

import grpc

from querypick.client import Client, Complete, Find, Picks, QueryPickError
from querypick.common.errors import place_of
from querypick.label_studio.errors import AccessDenied, LabelStudioError, Unavailable
from querypick.label_studio.mirror import Mirror, TaskState
from querypick.label_studio.records import Label, name_tasks

_SITTING = timedelta(minutes=30)
_VARIED = 1000  # of the tasks behind the queue, so many are picked, and the others sorted by score
_PASSING = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
}
_DENIED = {grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED}


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to rank. docs/label-studio.md describes each as an option of `sync`."""

    goal: Complete | Find | None = None
    certify: str | None = None
    write_labels: bool = False
    control: str | None = None
    fields: Sequence[str] = ()
    embedding_field: str | None = None
    column_types: Mapping[str, str] = field(default_factory=dict)
    strategy: str = "auto"
    params: Mapping[str, object] = field(default_factory=dict)
    classifier: str = "auto"
    seed: int = 0
    cost_field: str | None = None
    budget: float | None = None
    queue_size: int = 50
    keep: timedelta = timedelta(hours=1)
    timeout: float = 600


@dataclass(frozen=True)
class Queue:
    tasks: list[int]
    labels: int
    warnings: list[str]


def plan_queue(mirror: Mirror, old_queue: Sequence[int], client: Client, options: Options) -> Queue:
    """Order the best `queue_size` of the tasks that nobody has annotated, skipped or postponed."""
    tasks = mirror.tasks
    usable, known = mirror.usable(), mirror.labels()
    labels = {task: known[task] for task in usable if task in known}
    pool = [task for task in usable if task not in labels]
    free = set(filter(mirror.is_free, pool))
    warnings = _left_out(mirror, usable)
    at_work = min(_annotators_at_work(tasks), options.queue_size // 2)
    held = within_budget(mirror, [task for task in old_queue if task in free][:at_work], options.budget)
    free.difference_update(held)
    budget = options.budget
    if budget is not None and held:
        budget -= math.fsum(mirror.costs(held))
        if min(mirror.costs(list(free)), default=0) > budget:
            free.clear()
    if not free:
        return Queue(held, len(labels), warnings)
    # Open, skipped, postponed and tied tasks count as covered, so their near copies stay out.
    pending = [row for row, task in enumerate(pool) if task not in free]
    count = min(options.queue_size - len(held), len(free))
    picks = select(
        client, mirror, replace(options, budget=budget), pool, labels, pending=pending, batch_size=count
    )
    return Queue(held + [pool[row] for row in picks.indices], len(labels), warnings + picks.warnings)


def plan_rest(mirror: Mirror, queue: Sequence[int], client: Client, options: Options) -> list[int]:
    """Order every other task that nobody has annotated, skipped or postponed."""
    labels = mirror.labels()
    pool = [task for task in mirror.tasks if task not in labels]
    free = set(filter(mirror.is_free, pool)).difference(queue)
    if not free:
        return []
    pending = [row for row, task in enumerate(pool) if task not in free]
    scoring = {"score_pool": True, "omit_pool_masses": True, "batch_size": min(len(free), _VARIED)}
    picks = select(client, mirror, replace(options, budget=None), pool, labels, pending=pending, **scoring)
    by_score = range(len(pool)) if picks.pool_scores is None else (-picks.pool_scores).argsort(kind="stable")
    return [pool[row] for row in dict.fromkeys([*picks.indices, *by_score]) if pool[row] in free]


def within_budget(mirror: Mirror, tasks: list[int], budget: float | None) -> list[int]:
    """The leading tasks that the budget buys."""
    if budget is None:
        return tasks
    costs = mirror.costs(tasks)
    return tasks[: bisect_right(range(len(tasks)), budget, key=lambda last: math.fsum(costs[: last + 1]))]


def select(
    client: Client,
    mirror: Mirror,
    options: Options,
    pool: list[int],
    labels: Mapping[int, Label],
    **more: Any,
) -> Picks:
    """Ask the service to pick from `pool`. `more` holds further arguments of `Client.select`."""
    rows = ([mirror.tasks[task].row for task in tasks] for tasks in (pool, labels))
    try:
        return client.select(
            **mirror.source.arguments(*rows),
            **mirror.kind.arguments(list(labels.values())),
            costs=mirror.costs(pool) if mirror.cost_field else None,
            budget=options.budget,
            strategy=options.strategy,
            params=options.params,
            classifier=options.classifier,
            seed=options.seed,
            timeout=options.timeout,
            **more,
        )
    except QueryPickError as error:
        fault = explain(error, {"unlabeled": pool, "labeled": list(labels)})
        if error.field == "budget" and error.row is not None:
            raise LabelStudioError(
                f"--budget is below the cost of the cheapest, task {pool[error.row]}"
            ) from None
        if not (_is_about_data(error) and mirror.source.drop_data(str(fault))):
            raise fault from None
    return select(client, mirror, options, pool, labels, **more)


def _is_about_data(error: QueryPickError) -> bool:
    """As when it cannot be read, or an extra that would read it is not installed."""
    return error.field in ("unlabeled", "labeled") or error.code == grpc.StatusCode.FAILED_PRECONDITION


def _annotators_at_work(tasks: Mapping[int, TaskState]) -> int:
    """Locks cannot be read, but everyone in the latest sitting has one of the first tasks on screen."""
    answers = [answer for state in tasks.values() for answer in state.answers]
    if not answers:
        return 0
    since = max(when for _, when in answers) - _SITTING
    return len({who for who, when in answers if when >= since})


def _left_out(mirror: Mirror, usable: Sequence[int]) -> list[str]:
    groups = {
        f"left out of the ranking, for want of {mirror.source.description}": sorted(
            mirror.tasks.keys() - set(usable)
        ),
        "not learned from, since the annotators' votes are tied": [
            task for task, state in mirror.tasks.items() if state.verdict.tied
        ],
    }
    return [f"{what}: {name_tasks(ids)}" for what, ids in groups.items() if ids]


def explain(error: QueryPickError, task_ids: Mapping[str | None, Sequence[int]]) -> LabelStudioError:
    """The service's message quotes cells, which must stay out of the log."""
    text = str(error) if error.value is None else error.restate(value="a value")
    if (tasks := task_ids.get(error.field)) is not None:
        if error.problem is None:
            text = "the server refuses the tasks' data; upgrade it, or run without --server, to see why"
        elif error.row is not None:
            place = ", ".join(filter(None, [f"task {tasks[error.row]}", place_of(None, error.column)]))
            hint = " (--column-type)" * isinstance(error.column, str)
            return LabelStudioError(error.restate(place, "a value") + hint)
    code = error.code
    kind = Unavailable if code in _PASSING else AccessDenied if code in _DENIED else LabelStudioError
    return kind(f"querypick: {text}")
