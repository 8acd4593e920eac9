"""One round toward a goal: keep every pick queued until it is answered, and add picks as the queue runs low.

The service starts an audit again if it meets a label that it did not ask for, or a changed one that its model
learned from. Both are common in Label Studio, so during an audit it is sent the labels from when the audit
began, and the answers to its picks. Any other labeled task stays in the pool, and can be drawn like the rest.
The bound then covers a prediction for that task too, and putting a person's label in its place adds no error.
"""

import math
import shlex
from dataclasses import dataclass, field, replace

from querypick.client import Client, Complete, Find, GoalStatus, Picks
from querypick.label_studio.mirror import Mirror
from querypick.label_studio.planning import Options, Queue, select, within_budget
from querypick.label_studio.receipts import Receipts
from querypick.label_studio.records import Label, ModelLabel, name_tasks


@dataclass(frozen=True, kw_only=True)
class Progress:
    """Where a job stands."""

    tasks: int
    labeled: int  # by people
    waiting: int  # queued tasks that nobody has answered, skipped or postponed
    done: bool
    status: GoalStatus | None  # None if the service has no task left to judge
    found: int | None  # for `Find`
    model_labels: dict[int, ModelLabel] = field(repr=False)  # for the other tasks, once `Complete` is done


class Job:
    """`plan` leaves the new picks in `receipts`, and their tasks in `picked`, for the caller to store."""

    def __init__(self, mirror: Mirror, receipts: Receipts, client: Client, options: Options) -> None:
        self._mirror, self._client, self._options = mirror, client, options
        self._labels = mirror.labels()
        self._kind = mirror.kind.fitted(self._labels.values())
        self._goal = options.goal and self._kind.goal(options.goal)
        self._usable = mirror.usable()
        self._sent: dict[int, Label] = {}
        self._size = options.queue_size
        self.receipts = replace(
            receipts, picks=dict(receipts.picks), job=job_options(options), batch=receipts.batch + 1
        )
        self.picked: list[int] = []

    def plan(self) -> tuple[Queue, Progress]:
        picks, warnings = None, []
        while any(task not in self._labels for task in self._usable):
            picks, pool = self._ask()
            if self._shorten_near_end(picks) and self._is_low():
                continue
            warnings += picks.warnings
            # Batches stay large: the service takes a pick that outlasts two more for a skipped one.
            if picks.done or not self._is_low() or not len(picks):
                break
            self._take(picks, pool)
            if not self._is_low():
                break
        is_proved = picks is None or picks.done
        # What the service cannot rank, or no longer takes for unlabeled, is left to people.
        unlabeled = [task for task in self._mirror.tasks if task not in self._labels]
        judged = set(self._usable) - self._sent.keys()
        by_hand = [task for task in unlabeled if task not in judged]
        queue = [] if is_proved else self._open_picks()
        queue += [t for t in by_hand if self._mirror.is_free(t)][: self._options.queue_size * is_proved]
        done = is_proved and not queue
        free = list(filter(self._mirror.is_free, queue))
        # Picks that the budget does not buy yet keep their place, and are queued by a later round.
        later = set(free[max(len(within_budget(self._mirror, free, self._options.budget)), 1) :])
        queue = [task for task in queue if task not in later]
        progress = Progress(
            tasks=len(self._mirror.tasks),
            labeled=len(self._labels),
            waiting=sum(map(self._mirror.is_free, queue)),
            done=done,
            status=picks.goal if picks is not None else None,
            found=self._found(),
            model_labels=self._model_labels(picks, pool) if done and picks is not None else {},
        )
        warnings = list(dict.fromkeys(warnings)) + self._obstacles(by_hand, is_proved, done)
        queue = [task for task in queue if not self._mirror.tasks[task].finished]
        return Queue(queue, len(self._sent), warnings), progress

    def _found(self) -> int | None:
        if not isinstance(goal := self._goal, Find):
            return None
        return sum(self._kind.has(label, goal.wanted) for label in self._labels.values())

    def _open_picks(self) -> list[int]:
        usable = set(self._usable)
        return [task for task in self.receipts.picks if task in usable and task not in self._labels]

    def _waiting(self) -> int:
        return sum(map(self._mirror.is_free, self._open_picks()))

    def _is_low(self) -> bool:
        waiting, budget = list(filter(self._mirror.is_free, self._open_picks())), self._options.budget
        is_cheap = budget is None or math.fsum(self._mirror.costs(waiting)) <= budget / 2
        return len(waiting) <= self._size // 2 and is_cheap

    def _shorten_near_end(self, picks: Picks) -> bool:
        """A batch proves most once it is answered whole, so a long last one would waste labels."""
        status, half = picks.goal, self._options.queue_size // 2
        remaining = status.labels_remaining if status and status.stage == "auditing" else None
        if shorten := remaining is not None and 2 * remaining <= half < self._size:
            self._size = half
        return shorten

    def _ask(self) -> tuple[Picks, list[int]]:
        every = {task: self._labels[task] for task in self._usable if task in self._labels}
        known = self._known_to_audit(every)
        picks, pool = self._select(known)
        if known != every and not picks.done and not self._continues_audit(picks):
            return self._select(every)
        return picks, pool

    def _known_to_audit(self, labels: dict[int, Label]) -> dict[int, Label]:
        frozen, picks = self.receipts.frozen, self.receipts.picks
        if frozen is None:
            return labels
        known = {task: label for task, label in labels.items() if task in frozen or task in picks}
        if isinstance(self._options.goal, Complete):  # `Find` counts the labels, so it needs today's
            then = {task: self._kind.decode(frozen[task]) for task in self._usable if task in frozen}
            known |= {task: label for task, label in then.items() if label is not None}
        return dict(sorted(known.items()))

    def _continues_audit(self, picks: Picks) -> bool:
        status = picks.goal
        is_auditing = status is not None and status.stage == "auditing" and not status.restarted
        return is_auditing and self.receipts.audit is not None

    def _select(self, labels: dict[int, Label]) -> tuple[Picks, list[int]]:
        receipts, size = self.receipts.picks, self._size
        pool = [task for task in self._usable if task not in labels]
        pending = [row for row, task in enumerate(pool) if task in receipts]
        self._sent = labels
        picks = select(
            self._client,
            self._mirror,
            self._options,
            pool,
            labels,
            goal=self._goal,
            receipts=[receipts.get(task) for task in labels] or None,
            pending=pending,
            pending_receipts=[receipts[pool[row]] for row in pending] or None,
            batch_size=max(min(max(size - self._waiting(), size // 2), len(pool) - len(pending)), 1),
        )
        return picks, pool

    def _take(self, picks: Picks, pool: list[int]) -> None:
        receipts = self.receipts
        if not self._continues_audit(picks):
            begins = picks.goal is not None and picks.goal.stage == "auditing"
            frozen = {task: self._kind.encode(label) for task, label in self._sent.items()}
            receipts.audit, receipts.frozen = (receipts.batch, frozen) if begins else (None, None)
        tasks = [pool[row] for row in picks.indices]
        receipts.picks.update(zip(tasks, picks.receipts, strict=True))
        self.picked += tasks

    def _model_labels(self, picks: Picks, pool: list[int]) -> dict[int, ModelLabel]:
        if isinstance(self._options.goal, Find) or picks.predictions is None:
            return {}
        scores = [None] * len(pool) if picks.confidence is None else picks.confidence.tolist()
        return {
            task: ModelLabel(self._kind.written(prediction), score)
            for task, prediction, score in zip(pool, picks.predictions.tolist(), scores, strict=True)
            if task not in self._labels
        }

    def _obstacles(self, by_hand: list[int], is_proved: bool, done: bool) -> list[str]:
        if done:
            groups = {"these have no label, and the bound does not cover them": by_hand}
        else:
            stuck = [] if is_proved else [t for t in self._open_picks() if not self._mirror.is_free(t)]
            groups = {
                f"left to people at the end, for want of {self._mirror.source.description}": [
                    task for task in by_hand if task not in self._sent
                ],
                "skipped, postponed or tied picks count as errors until they get a label": stuck,
            }
        return [f"{what}: {name_tasks(tasks)}" for what, tasks in groups.items() if tasks]


def job_options(options: Options) -> str | None:
    """The options that a job cannot change, since its receipts would no longer fit."""
    if options.goal is None:
        return None
    words = ["--find", str(options.goal.wanted)] if isinstance(options.goal, Find) else ["--max-error", "E"]
    given = [
        ("--control", options.control),
        *(("--field", name) for name in sorted(options.fields)),
        ("--embedding-field", options.embedding_field),
        ("--certify", options.certify),
    ]
    return shlex.join([*words, *(word for option, value in given if value for word in (option, value))])
