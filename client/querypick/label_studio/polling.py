"""Rank again whenever enough has changed. A poll of an idle project costs two requests."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from querypick.label_studio import rankings
from querypick.label_studio.connector import Connector, Round
from querypick.label_studio.errors import AccessDenied, LabelStudioError, Unavailable
from querypick.label_studio.records import Project, Versions

_LONGEST_PAUSE = 60.0


@dataclass(frozen=True)
class Setback:
    error: LabelStudioError
    retry_in: float


class Poller:
    def __init__(self, connector: Connector, rerank_every: int) -> None:
        self._connector = connector
        # An answer takes at most one task off the queue, so half of it is left when a round starts.
        self._answers_per_round = max(1, min(rerank_every, connector.options.queue_size // 2))
        self._answers_due = self._answers_per_round
        self._last_seen: tuple[Project, int] | None = None
        self._ranked_from: tuple[Project, int, Versions] | None = None

    def poll(self) -> Round | None:
        """Run a round if one is due."""
        api = self._connector.api
        project, drafts = api.project(), api.draft_count()
        if (project, drafts) == self._last_seen:
            return None
        versions = api.versions()
        result = None
        if self._is_due(project, drafts, versions):
            self._last_seen = self._ranked_from = None  # a round that fails stays due
            result = self._connector.sync()
            self._ranked_from = project, drafts, versions
            if result.progress:  # a job's queue is not refilled in every round, and runs out at the end
                self._answers_due = max(1, min(self._answers_per_round, result.progress.waiting // 2))
            elif self._connector.options.budget is not None:
                self._answers_due = max(1, min(self._answers_per_round, len(result.queue) // 2))
        self._last_seen = project, drafts
        return result

    def run(
        self, interval: float, sleep: Callable[[float], object] = time.sleep
    ) -> Iterator[Round | Setback]:
        """Poll until the job is done, the token or project is refused, or the first round finds a mistake."""
        pause, has_worked = interval, False
        while True:
            try:
                result = self.poll()
            except LabelStudioError as error:
                if isinstance(error, AccessDenied) or not (has_worked or isinstance(error, Unavailable)):
                    raise
                pause = max(interval, min(2 * pause, _LONGEST_PAUSE))
                yield Setback(error, pause)
            else:
                pause, has_worked = interval, True
                if result:
                    yield result
                    if result.outcome == "done":
                        return
            sleep(pause)

    def _is_due(self, project: Project, drafts: int, versions: Versions) -> bool:
        """Another connector's ranking is no reason, or two would overrule each other without end."""
        if self._ranked_from is None:
            return True
        then, drafts_then, versions_then = self._ranked_from
        # Postponing a task leaves a draft, and takes it off the queue as an answer does.
        taken = abs(project.counts.answers - then.counts.answers) + max(drafts - drafts_then, 0)
        return (
            rankings.ranking_in_force(project) is None
            or not versions.count(project.model_version)
            or taken >= self._answers_due
            or project.counts.finished < then.counts.finished
            or _subject(project, versions) != _subject(then, versions_then)
        )


def _subject(project: Project, versions: Versions) -> object:
    """What a ranking rests on, apart from the answers."""
    return project.label_config, project.task_number, rankings.own_versions(versions)
