"""The commands, and their options."""

from __future__ import annotations

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from querypick.cli import options as picking
from querypick.cli.connection import AllowPlaintextOption, Connection, EmbeddingModelOption
from querypick.cli.options import parse_params
from querypick.cli.parsing import Displaces, UserError, add_command, option
from querypick.cli.terminal import print_csv
from querypick.common.phrases import harmless

if TYPE_CHECKING:
    from querypick.label_studio.api import ProjectApi
    from querypick.label_studio.connector import Connector
    from querypick.label_studio.planning import Options

_QUEUE_SIZE, _LONGEST_QUEUE = 50, 5000

app = typer.Typer(no_args_is_help=True, help="Label a Label Studio project with the least work.")


def _option(name: str, help: str, panel: str | None = None, *also: str, **settings: Any) -> Any:
    return option(panel, name, settings.pop("metavar", None), help, *also, **settings)


Control = Annotated[
    str | None, _option("control", "The name of the question to learn, if there are several.")
]
DryRun = Annotated[
    bool, _option("dry-run", "Show what would happen, and change nothing."), Displaces("watch")
]
Timeout = Annotated[float, _option("timeout", "Seconds that one call of the service may take.", min=1)]


@dataclass(frozen=True, kw_only=True)
class Studio:
    """Which project a command works on, and how to reach it."""

    project: Annotated[int, _option("project", "The number in the project's address, /projects/N.", min=1)]
    url: Annotated[str, _option("url", "Label Studio's address.", None, "LABEL_STUDIO_URL")] = (
        "http://localhost:8080"
    )
    api_key: Annotated[
        str | None,
        _option("api-key", "A personal access token or a legacy token.", None, "LABEL_STUDIO_API_KEY"),
        Displaces("api_key_file"),
    ] = None
    api_key_file: Annotated[Path | None, _option("api-key-file", "A file that holds the token.")] = None
    allow_plaintext_token: AllowPlaintextOption = False

    @contextmanager
    def open(self) -> Iterator[ProjectApi]:
        from querypick.label_studio.api import ProjectApi
        from querypick.label_studio.errors import LabelStudioError
        from querypick.label_studio.session import Session

        key = self.api_key
        if self.api_key_file:
            key = self.api_key_file.read_text(encoding="utf-8-sig", errors="replace")
        if not key:
            raise UserError("set LABEL_STUDIO_API_KEY to a token from Label Studio's Account & Settings page")
        try:
            with Session(self.url, key, allow_plaintext_token=self.allow_plaintext_token) as session:
                yield ProjectApi(session, self.project)
        except LabelStudioError as error:
            raise UserError(str(error)) from None


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What is learned, and from which parts of a task."""

    control: Control = None
    field: Annotated[
        list[str] | None,
        _option("field", "A data field to rank by. Repeatable. Default: those shown.", "Columns"),
        Displaces("embedding_field"),
    ] = None
    embedding_field: Annotated[
        str | None,
        _option("embedding-field", "A data field that holds each task's vector.", "Columns"),
        Displaces("field", "embedding_model"),
    ] = None
    column_type: picking.ColumnTypeOption = None

    def options(self, **more: Any) -> Options:
        from querypick.label_studio.planning import Options

        return Options(
            control=self.control,
            fields=self.field or (),
            embedding_field=self.embedding_field,
            column_types=picking.parse_column_types(self.column_type),
            **more,
        )


def sync(
    *,
    studio: Studio,
    goal: picking.Goal,
    certify: Annotated[
        str | None,
        _option("certify", "Prove the project's predictions of this version.", "Goal", metavar="VERSION"),
        Displaces("field", "embedding_field"),
    ] = None,
    write_labels: Annotated[
        bool, _option("write-labels", "When done, store the model's labels as predictions.", "Goal")
    ] = False,
    dry_run: DryRun = False,
    watch: Annotated[bool, _option("watch", "Keep polling, and rank again as labels come.", "Queue")] = False,
    interval: Annotated[float, _option("interval", "Seconds between polls.", "Queue", min=0.1, max=3600)] = 5,
    rerank_every: Annotated[
        int, _option("rerank-every", "Answers between rounds; at most half the queue.", "Queue", min=1)
    ] = 10,
    queue_size: Annotated[
        int | None,
        _option("queue-size", "Tasks ranked ahead. Default: 50.", "Queue", min=1, max=_LONGEST_QUEUE),
    ] = None,
    cost: Annotated[
        str | None,
        _option("cost", "A data field with what each task costs to label.", "Queue", metavar="FIELD"),
    ] = None,
    budget: Annotated[
        float | None, _option("budget", "The most that the queue may cost.", "Queue", metavar="B")
    ] = None,
    keep_minutes: Annotated[
        int,
        _option(
            "keep-minutes", "How long a replaced ranking stays, for open tasks.", "Queue", min=0, max=10**6
        ),
    ] = 60,
    reading: Reading,
    strategy: picking.StrategyOption = "auto",
    param: picking.ParamOption = None,
    classifier: picking.ClassifierOption = "auto",
    seed: picking.SeedOption = 0,
    timeout: Timeout = 600,
    connection: Connection,
    embedding_model: EmbeddingModelOption = None,
) -> None:
    """Put the most useful tasks first in "Label All Tasks". With a goal, say when the job is done.

    Run once, it prints the ids of the queued tasks in order.
    """
    from querypick.cli.label_studio.wording import describe_round
    from querypick.client import Complete, Find
    from querypick.label_studio.connector import Connector

    if watch and dry_run:
        raise UserError("--dry-run shows one round, and cannot go with --watch")
    aim = goal.parse()
    picking.check_budget(budget)
    if (certify or write_labels) and not isinstance(aim, Complete):
        raise UserError(f"{'--certify' if certify else '--write-labels'} needs --max-error E")
    if certify and (reading.field or reading.embedding_field):
        raise UserError(
            "--certify reads the predictions alone, and cannot go with --field or --embedding-field"
        )
    options = reading.options(
        goal=replace(aim, wanted=goal.find or "")
        if isinstance(aim, Find)
        else aim,  # as the config spells it
        certify=certify,
        write_labels=write_labels,
        strategy=strategy,
        params=parse_params(param),
        classifier=classifier,
        seed=seed,
        cost_field=cost,
        budget=budget,
        queue_size=queue_size or (_LONGEST_QUEUE if budget is not None and not aim else _QUEUE_SIZE),
        keep=timedelta(minutes=keep_minutes),
        timeout=timeout,
    )
    with studio.open() as api, connection.open(embedding_model) as client:
        connector = Connector(api, client, options)
        if watch:
            _watch(connector, interval, rerank_every)
            return
        result = connector.sync(dry_run=dry_run)
    for line in describe_round(result, options, dry_run=dry_run):
        _say(line)
    for task in result.queue:
        print(task)


def export(studio: Studio, control: Control = None) -> None:
    """Print every task's label as CSV, with its source (person or model) and confidence."""
    from querypick.label_studio.labels import Labeled, read_labels

    with studio.open() as api:
        rows = list(read_labels(api, control))
    print_csv([Labeled._fields, *rows])
    if missing := sum(row.label is None for row in rows):
        _say(f"warning: tasks without a label: {missing:,}; `sync --write-labels` labels the rest")


def review(
    *,
    studio: Studio,
    count: Annotated[int, _option("count", "How many tasks to list.", min=1)] = 20,
    reading: Reading,
    classifier: picking.ClassifierOption = "auto",
    seed: picking.SeedOption = 0,
    timeout: Timeout = 600,
    connection: Connection,
    embedding_model: EmbeddingModelOption = None,
) -> None:
    """Print the tasks whose labels are likeliest to be wrong as CSV, worst first. Changes nothing."""
    from querypick.cli.label_studio.wording import suspect_row
    from querypick.label_studio.review import review

    options = reading.options(classifier=classifier, seed=seed, timeout=timeout)
    with studio.open() as api, connection.open(embedding_model) as client:
        suspects, warnings = review(api, client, options, count)
    for warning in warnings:
        _say(f"warning: {warning}")
    project_url = f"{studio.url.strip().rstrip('/')}/projects/{studio.project}"
    header = ["task", "label", "suggested", "score", "votes", "needs_vote", "link"]
    print_csv([header, *(suspect_row(suspect, project_url) for suspect in suspects)])


def check(studio: Studio, control: Control = None) -> None:
    """Say whether tasks come in querypick's order. If not, say why, and exit with status 1."""
    from querypick.label_studio.check import check

    with studio.open() as api:
        diagnosis = check(api, control)
    print(f"{'ok' if diagnosis.in_order else 'problem'}: {diagnosis.finding}")
    for note in diagnosis.notes:
        print(f"note: {note}")
    if not diagnosis.in_order:
        command = f"querypick label-studio sync --project {studio.project} --watch {diagnosis.job or ''}"
        print(f"fix: run `{command.strip()}`, and leave it running")
        raise typer.Exit(1)


def restore(
    studio: Studio,
    dry_run: DryRun = False,
    keep_rankings: Annotated[
        bool, _option("keep-rankings", "Only restore the settings, so that open tasks can be submitted.")
    ] = False,
    end_job: Annotated[
        bool, _option("end-job", "Also delete the job's receipts, which are its proof.")
    ] = False,
) -> None:
    """Bring back the project's own sampling and model version, and delete the rankings. Stop `sync` first."""
    from querypick.label_studio.restore import restore

    with studio.open() as api:
        restored = restore(api, keep_rankings=keep_rankings, end_job=end_job, dry_run=dry_run)
    settings = ("would restore" if dry_run else "restored") if restored.changed else "the project already has"
    print(f"{settings} {restored.settings}")
    print(f"rankings {'to delete' if dry_run else 'deleted'}: {restored.rankings}")
    if restored.receipts and end_job:
        print(f"receipts {'to delete' if dry_run else 'deleted'}: {restored.receipts:,}")
    elif restored.receipts:
        print("the job's receipts are kept, so `sync` can go on with it; --end-job deletes them")


for command in (sync, export, review, check, restore):
    add_command(app, command)


def _watch(connector: Connector, interval: float, rerank_every: int) -> None:
    from querypick.cli.label_studio.wording import describe_round
    from querypick.label_studio.polling import Poller, Setback

    # A container's first process ignores SIGTERM unless it has a handler. Any moment is safe to stop at.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    previous: list[str] = []
    for event in Poller(connector, rerank_every).run(interval):
        if isinstance(event, Setback):
            lines = [f"warning: {event.error}; trying again in {event.retry_in:g} s"]
        else:
            lines = list(describe_round(event, connector.options))
        for line in lines:
            if line not in previous or not line.startswith("warning"):
                _say(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {line}")
        previous = lines


def _say(line: str) -> None:
    print(harmless(line), file=sys.stderr, flush=True)
