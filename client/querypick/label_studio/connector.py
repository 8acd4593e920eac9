"""One round: read the project, rank it, and switch annotators to the new order."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from querypick.client import Client
from querypick.common.phrases import listed
from querypick.label_studio import rankings
from querypick.label_studio.api import ProjectApi
from querypick.label_studio.config import LabelConfig, parse_config
from querypick.label_studio.errors import Conflict, LabelStudioError
from querypick.label_studio.inputs import choose_inputs
from querypick.label_studio.job import Job, Progress, job_options
from querypick.label_studio.labels import write_labels
from querypick.label_studio.mirror import Mirror
from querypick.label_studio.planning import Options, Queue, plan_queue, plan_rest, within_budget
from querypick.label_studio.rankings import BY_SCORE, ProjectSettings, Ranking
from querypick.label_studio.receipts import Receipts, ReceiptStore
from querypick.label_studio.records import Project, Result, StoredVersion, Versions
from querypick.label_studio.sources import ModelLabels, RegionScores, Source, TaskData

_ATTEMPTS = 3
# People tend to accept what is ticked. Hiding it on the audit's draws alone would show which those are.
_NO_PREANNOTATIONS = "pre-annotations are hidden during a job, since they would sway the labels that prove it"

# Tasks in order, each with the results of its predictions. An empty result shows the annotator nothing.
_Entries = list[tuple[int, list[Result]]]


@dataclass(frozen=True)
class Round:
    outcome: Literal["ranked", "unchanged", "dry run", "nothing to rank", "done"]
    queue: list[int]  # task ids, first served first
    labels: int  # how many the order was learned from
    own_settings: ProjectSettings  # what `restore` brings back
    took_over: bool  # whether the project was serving some other order
    warnings: list[str]
    progress: Progress | None  # None without a goal
    cost: float | None = None  # of the queue; None without costs or a budget
    behind: int = 0  # tasks that are ranked after the queue


class _Standing(NamedTuple):
    """A ranking of every task. Labels do not change its scores, so they are no reason for another."""

    ranking: Ranking
    mirror: Mirror
    order: list[int]
    result: Round


class Connector:
    """Keeps one project's queue in order."""

    def __init__(self, api: ProjectApi, client: Client, options: Options) -> None:
        self.api, self.options = api, options
        self._client = client
        self._mirror: Mirror | None = None
        self._mirrored: tuple[LabelConfig, StoredVersion | None] | None = None
        self._data: TaskData | None = None  # outlasts a mirror, since it holds the images
        self._standing: _Standing | None = None
        self._receipts = ReceiptStore(api)

    def sync(self, *, dry_run: bool = False) -> Round:
        """Rank the project once. Writes nothing if the order is already right."""
        for _ in range(_ATTEMPTS - 1):
            with suppress(Conflict):
                return self._attempt(dry_run)
        return self._attempt(dry_run)

    def _attempt(self, dry_run: bool) -> Round:
        project, versions = self.api.project(), self.api.versions()
        own = rankings.own_settings(project, versions)
        _refuse_live_model(own, versions)
        receipts = self._receipts.read(versions)
        _refuse_other_job(receipts, self.options)
        mirror = self._refresh_mirror(project, own, versions)
        current = rankings.ranking_in_force(project)
        if versions.count(project.model_version) and (kept := self._kept(current, mirror)):
            return kept
        old = self._read_entries(current) if current else []
        shown, rest, progress = own.model_version, [], None
        if self.options.goal:
            plan, progress = self._advance_job(mirror, receipts, dry_run)
            warnings = plan.warnings + [_NO_PREANNOTATIONS] * bool(versions.count(shown))
        else:
            plan = plan_queue(mirror, [task for task, _ in old], self._client, self.options)
            warnings = plan.warnings + _hidden_predictions(project, own, versions)
        if not mirror.kind.is_learned:
            # A task that is left out of the ranking would be served without its pre-annotations.
            rest = plan_rest(mirror, plan.tasks, self._client, self.options)
            shown = model.model_version if (model := _model_to_rank_by(own, versions)) else shown
            warnings = plan.warnings + _newer_model(model, versions)
        warnings += mirror.source.warnings
        result = Round("ranked", plan.tasks, plan.labels, own, current is None, warnings, progress)
        result = replace(result, cost=self._cost(mirror, plan.tasks), behind=len(rest))
        if progress and progress.done:
            return replace(result, outcome="done", took_over=False, warnings=plan.warnings)
        if not plan.tasks:
            return replace(result, outcome="nothing to rank", took_over=False)
        if dry_run:
            return replace(result, outcome="dry run")
        entries = self._with_preannotations(plan.tasks + rest, mirror, shown, versions)
        if current is None or entries != old:
            current = Ranking.new(rankings.next_number(project, versions), own)
            result = replace(result, warnings=warnings + self._store(current, entries))
            self._switch(project, current)
        else:
            result = replace(result, outcome="unchanged")
        if not mirror.kind.is_learned:
            self._standing = _Standing(current, mirror, plan.tasks + rest, result)
        self._delete_expired(current)
        return result

    def _kept(self, current: Ranking | None, mirror: Mirror) -> Round | None:
        """The round, if the standing ranking is in force and has every waiting task."""
        standing = self._standing
        if standing is None or (standing.ranking, standing.mirror) != (current, mirror):
            return None
        free = set(filter(mirror.is_free, mirror.tasks))
        if not free or not free.issubset(standing.order):
            return None
        order = [task for task in standing.order if task in free]
        queue = order[: len(standing.result.queue)]
        queue = within_budget(mirror, queue, self.options.budget) or queue[:1]
        kept = replace(standing.result, outcome="unchanged", queue=queue, took_over=False)
        return replace(
            kept, labels=len(mirror.labels()), behind=len(order) - len(queue), cost=self._cost(mirror, queue)
        )

    def _cost(self, mirror: Mirror, queue: list[int]) -> float | None:
        if self.options.cost_field is None and self.options.budget is None:
            return None
        return math.fsum(mirror.costs(list(filter(mirror.is_free, queue))))

    def _advance_job(self, mirror: Mirror, receipts: Receipts, dry_run: bool) -> tuple[Queue, Progress]:
        job = Job(mirror, receipts, self._client, self.options)
        plan, progress = job.plan()
        if job.picked and not dry_run:
            self._receipts.add(job.receipts, job.picked, mirror.kind)
        if progress.model_labels and self.options.write_labels and not dry_run:
            write_labels(self.api, mirror.kind, progress.model_labels)
        return plan, progress

    def _refresh_mirror(self, project: Project, own: ProjectSettings, versions: Versions) -> Mirror:
        options = self.options
        config = parse_config(project.label_config, options.control)
        if options.goal:
            config.kind.goal(options.goal)  # refuse it before any task is read
        model = None if config.kind.is_learned else _model_to_rank_by(own, versions)
        if options.certify:
            model = _version_to_certify(options.certify, versions)
        # Imported predictions leave no time stamp on their tasks.
        if self._mirror is None or self._mirrored != (config, model):
            if self._mirrored is None or self._mirrored[0] != config:
                self._data = None if options.certify else self._task_data(config)
            self._mirror = Mirror(self.api, config.kind, self._source(config, model), options.cost_field)
            self._mirrored = config, model
        self._mirror.refresh(project.counts)
        return self._mirror

    def _task_data(self, config: LabelConfig) -> TaskData | None:
        options = self.options
        has_fields = options.fields or options.embedding_field or config.shown_fields or config.image_fields
        if not (has_fields or config.kind.is_learned):
            return None
        types = options.column_types
        inputs = choose_inputs(config, options.fields, options.embedding_field, types, self.api.download)
        return TaskData(inputs, config, types)

    def _source(self, config: LabelConfig, model: StoredVersion | None) -> Source:
        version = model.model_version if model else None
        if not config.kind.is_learned:
            return RegionScores(version, config.kind.control, self._data)
        return self._data or ModelLabels(version or "", config.kind)

    def _read_entries(self, ranking: Ranking) -> _Entries:
        tasks = ranking.in_order(self.api.tasks_predicted_by(ranking.name))
        return [(t.id, [p.result for p in t.predicted_by(ranking.name)]) for t in tasks if not t.is_labeled]

    def _with_preannotations(
        self, queue: list[int], mirror: Mirror, version: str, versions: Versions
    ) -> _Entries:
        """A project shows one model version, so the ranking holds copies of the user's predictions."""
        if self.options.goal or not versions.count(version):
            return [(task, [[]]) for task in queue]
        # Label Studio serves skipped, postponed and half-finished tasks by itself; they need copies too.
        begun = [task for task, state in mirror.tasks.items() if state.answers and not state.finished]
        begun += sorted(mirror.postponed)
        copies = {
            task.id: [p.result for p in task.predicted_by(version) if isinstance(p.result, list)]
            for task in self.api.predictions_of(queue + begun)
        }
        ranked = [(task, copies.get(task) or [[]]) for task in queue]
        return ranked + [(task, copies[task]) for task in begun if copies.get(task)]

    def _store(self, ranking: Ranking, entries: _Entries) -> list[str]:
        """Import the ranking, and return warnings."""
        scores = {task: rank / len(entries) for rank, (task, _) in enumerate(entries, start=1)}
        rows = [(task, scores[task], result) for task, results in entries for result in results]
        dropped = len(rows) - self.api.add_predictions(ranking.name, rows)
        if not dropped:
            return []
        stored = {task.id for task in self.api.tasks_predicted_by(ranking.name)}
        blanks: list[tuple[int, float, Result]] = [
            (t, score, []) for t, score in scores.items() if t not in stored
        ]
        if blanks and self.api.add_predictions(ranking.name, blanks) < len(blanks):
            raise LabelStudioError("Label Studio dropped part of the ranking, so the order was left as it is")
        return [f"pre-annotations that no longer fit the label config are not shown: {dropped:,}"]

    def _switch(self, seen: Project, ranking: Ranking) -> None:
        # Ranking can take minutes, and a setting that was changed meanwhile must not be overwritten.
        now = self.api.project()
        if (now.sampling, now.model_version) != (seen.sampling, seen.model_version):
            raise Conflict(
                "the project's sampling or model version keeps changing; is another tool setting it?"
            )
        self.api.configure(sampling=BY_SCORE, model_version=ranking.name)

    def _delete_expired(self, current: Ranking) -> None:
        versions = self.api.versions()
        for ranking in rankings.expired(versions, current, self.options.keep):
            self.api.delete_version(ranking.name, versions.count(ranking.name))


def _refuse_live_model(own: ProjectSettings, versions: Versions) -> None:
    if versions.is_live(own.model_version):
        raise LabelStudioError(
            f"the project takes pre-annotations from the live model {own.model_version!r}, which a ranking "
            "would switch off; retrieve its predictions and choose them under Settings > Annotation"
        )


def _refuse_other_job(receipts: Receipts, options: Options) -> None:
    if receipts.job not in (None, job_options(options)):
        raise LabelStudioError(
            f"the project has a job that goes on with `{receipts.job}` and no other fields; "
            "to end it, run `querypick label-studio restore --end-job`"
        )


def _version_to_certify(name: str, versions: Versions) -> StoredVersion:
    theirs = {stored.model_version: stored for stored in rankings.own_versions(versions)}
    if name not in theirs:
        others = f", only {listed(list(theirs))}" if theirs else ""
        raise LabelStudioError(f"the project has no predictions of the version {name!r}{others}")
    return theirs[name]


def _model_to_rank_by(own: ProjectSettings, versions: Versions) -> StoredVersion | None:
    """The version that people correct, or else the newest. Never a ranking, whose scores are places."""
    theirs = rankings.own_versions(versions)
    shown = [stored for stored in theirs if stored.model_version == own.model_version]
    return max(shown or theirs, key=lambda stored: stored.latest, default=None)


def _newer_model(used: StoredVersion | None, versions: Versions) -> list[str]:
    newest = max(rankings.own_versions(versions), key=lambda stored: stored.latest, default=None)
    if used is None or newest is None or used == newest:
        return []
    return [
        f"ranked by {used.model_version!r}, which annotators see; "
        f"to use the newer {newest.model_version!r}, choose it under Settings > Annotation"
    ]


def _hidden_predictions(project: Project, own: ProjectSettings, versions: Versions) -> list[str]:
    """Label Studio would choose the first imported predictions by itself, but not while it has a ranking."""
    theirs = [stored.model_version for stored in rankings.own_versions(versions)]
    if not theirs or own.model_version in theirs or not project.show_collab_predictions:
        return []
    return [f"no pre-annotations are shown; to show {theirs[0]!r}, choose it under Settings > Annotation"]
