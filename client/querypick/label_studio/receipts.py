"""A job's receipts, kept in the project as the predictions of a version that no round deletes.

Each picked task gets one prediction. It is as empty as can be, and its version is never the one that the
project shows. A batch is stored before its tasks are queued, so nobody answers a pick without a receipt.
"""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, ValidationError

from querypick.label_studio.api import ProjectApi
from querypick.label_studio.errors import Conflict, LabelStudioError
from querypick.label_studio.kinds import Kind
from querypick.label_studio.rankings import RECEIPTS
from querypick.label_studio.records import StoredVersion, Task, Versions

_FORMAT = 1


class Entry(BaseModel):
    """What is stored with one pick."""

    format: Literal[1] = 1
    job: str  # the options that must stay the same
    batch: int
    attempt: str  # tells apart two connectors that stored the same batch at once
    place: int
    receipt: str
    audit: int | None  # the batch in which the running audit began
    frozen: dict[str, list[int]] | None = None  # in that batch's first entry: the tasks of each label, then


@dataclass
class Receipts:
    """A job's picks, in the order in which they were made."""

    picks: dict[int, str] = field(default_factory=dict)  # task -> receipt
    job: str | None = None
    batch: int = 0
    audit: int | None = None
    frozen: dict[int, str] | None = None  # task -> encoded label, when the running audit began


class ReceiptStore:
    """Reads the receipts again only if someone else has changed them."""

    def __init__(self, api: ProjectApi) -> None:
        self._api = api
        self._entries: dict[int, tuple[int, Entry | None]] = {}  # prediction -> task and entry
        self._seen: StoredVersion | None = None

    def read(self, versions: Versions) -> Receipts:
        if (stored := versions.find(RECEIPTS)) != self._seen:
            self._entries = _entries(self._api.tasks_predicted_by(RECEIPTS))
            self._seen = stored
        entries = self._in_force()
        if not entries:
            return Receipts()
        last = entries[-1][1]
        frozen = next((e.frozen for _, e in entries if e.batch == last.audit and e.frozen is not None), None)
        return Receipts(
            picks={task: entry.receipt for task, entry in entries},
            job=last.job,
            batch=last.batch,
            audit=last.audit,
            frozen=None if frozen is None else {t: label for label, tasks in frozen.items() for t in tasks},
        )

    def add(self, receipts: Receipts, tasks: list[int], kind: Kind) -> None:
        """Store these tasks' picks as the latest batch. Of two batches of one number, the first stands."""
        attempt, frozen = secrets.token_hex(4), _by_label(receipts)
        rows = []
        for place, task in enumerate(tasks):
            entry = Entry(
                job=receipts.job or "",
                batch=receipts.batch,
                attempt=attempt,
                place=place,
                receipt=receipts.picks[task],
                audit=receipts.audit,
                frozen=None if place else frozen,
            )
            rows.append((task, 0.0, [kind.region() | {"querypick": entry.model_dump()}]))
        self._api.add_predictions(RECEIPTS, rows)
        self._entries |= _entries(self._api.predictions_of(tasks))
        versions = self._api.versions()
        if versions.count(RECEIPTS) == len(self._entries):
            self._seen = versions.find(RECEIPTS)
        self.read(versions)
        if sum(entry.attempt == attempt for _, entry in self._in_force()) < len(tasks):
            raise Conflict("the job's receipts keep changing; is another connector running on this project?")

    def _in_force(self) -> list[tuple[int, Entry]]:
        entries = [(task, entry) for _, (task, entry) in sorted(self._entries.items()) if entry]
        firsts = {entry.batch: entry.attempt for _, entry in reversed(entries)}
        kept = [(task, entry) for task, entry in entries if entry.attempt == firsts[entry.batch]]
        return sorted(kept, key=lambda pick: (pick[1].batch, pick[1].place))


def _by_label(receipts: Receipts) -> dict[str, list[int]] | None:
    if receipts.frozen is None or receipts.audit != receipts.batch:
        return None
    tasks: dict[str, list[int]] = {}
    for task, label in receipts.frozen.items():
        tasks.setdefault(label, []).append(task)
    return tasks


def _entries(tasks: Iterable[Task]) -> dict[int, tuple[int, Entry | None]]:
    return {p.id: (task.id, _entry(p.result)) for task in tasks for p in task.predicted_by(RECEIPTS)}


def _entry(result: object) -> Entry | None:
    """None if it is damaged. The service then misses the pick, and counts it as an error."""
    match result:
        case [{"querypick": {"format": int(later)}}] if later > _FORMAT:
            raise LabelStudioError("the project's job was begun by a later querypick; upgrade this one")
        case [{"querypick": stored}]:
            try:
                return Entry.model_validate(stored)
            except ValidationError:
                return None
    return None
