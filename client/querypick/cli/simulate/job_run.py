"""One `querypick simulate` with a goal: read the file, replay whole jobs, print and write."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from rich.table import Column

from querypick.cli.connection import cache_dir
from querypick.cli.inputs import Inputs, Sources, Split, in_file_terms, read_inputs
from querypick.cli.options import default_batch_size, parse_descriptions
from querypick.cli.parsing import UserError
from querypick.cli.simulate.job_report import Cells, JobReport, csv_columns, promise
from querypick.cli.simulate.jobs import Step, replay_job
from querypick.cli.simulate.options import Simulation
from querypick.cli.simulate.shared import (
    Results,
    check_answers,
    describe_features,
    input_warnings,
    sample_rows,
)
from querypick.cli.summary import amount, percent
from querypick.cli.terminal import Messages, print_lines, print_table
from querypick.client import Client, Complete, Find, QueryPickError
from querypick.client.progress import progress_reporter
from querypick.common.phrases import counted, listed, quoted
from querypick.simulation import parse_strategy
from querypick.strategies.machine import cpu_limit

SEEDS, POOL_SIZE = 10, 10_000


def run_jobs(sources: Sources, goal: Complete | Find, settings: Simulation) -> None:
    options = _options(settings)
    name = "find" if isinstance(goal, Find) else "complete"
    results = Results(
        sources, settings, f"{name}-simulation", csv_columns(goal, has_costs=sources.cost is not None)
    )
    messages = Messages(quiet=settings.quiet)
    inputs = read_inputs(sources)
    split = Split.by(inputs.dataset.labels)
    check_answers(inputs, split)
    kind = inputs.dataset.kind
    classes, codes = kind.encoded(split.labels)
    if isinstance(goal, Find) and goal.wanted not in classes:
        raise UserError(f"--find names {quoted(goal.wanted)}, but the labels are {listed(classes)}")
    kept = sample_rows(kind.strata(codes), settings.pool_size or POOL_SIZE)
    features, costs = inputs.features_of(split.labeled[kept]), inputs.costs_of(split.labeled[kept])
    answers = np.fromiter(kind.sent(split.labels), object, len(codes))[kept]
    usual = None if settings.budget else default_batch_size(len(kept), has_goal=True)
    options |= {
        "task": kind.task,
        "costs": costs,
        "budget": settings.budget,
        "classes": list(inputs.dataset.classes or classes) or None,
        "column_types": inputs.column_types or None,
        "batch_size": settings.batch_size or usual,
    }
    connect = partial(Client.local, settings.embedding_model or "", cache_dir=cache_dir())
    seeds, warnings = settings.seeds or SEEDS, input_warnings(inputs, split)
    try:
        # A first round here finds bad cells, and leaves the texts' vectors in the cache for every job.
        with messages.working("reading"), connect() as client:
            first = client.select(features, goal=goal, **options)
    except QueryPickError as error:
        raise in_file_terms(error, inputs, Split(split.labeled[kept], kept[:0], [])) from error
    pace = f"a cost of {amount(settings.budget)}" if settings.budget else options["batch_size"]
    description = {
        "Data": _describe_data(inputs, goal, answers, split.labels),
        "Features": describe_features(first.columns, first.encoder),
        "Goal": f"{promise(goal)}, with {percent(goal.confidence)} confidence",
        "Jobs": f"{seeds}, each from no labels, at {pace} a round",
    }
    if len(kept) < len(codes):
        warnings.append("a larger pool needs a smaller share labeled; --pool-size sets the sample's size")
    for name, value in description.items():
        messages.note(f"{name}: {value}")
    for warning in warnings:
        messages.warn(warning)

    job = partial(_replay, connect, features, answers, goal, options)
    report = JobReport(
        goal,
        len(kept),
        list(_each_seed(job, seeds, settings, messages)),
        None if costs is None else float(costs.sum()),
    )
    _print("The first job, as it went:", report.progress())
    _print("Every job, when it was done:", report.endings())
    print_lines(report.conclusion())
    page = report.html(title=sources.file.name, settings=description, warnings=warnings)
    results.write(report.csv(), page, inputs)


def _options(settings: Simulation) -> dict[str, Any]:
    """The settings as `Client.select` takes them."""
    if settings.rounds is not None:
        raise UserError("--rounds cannot go with a goal, since a job runs until it is done")
    options: dict[str, Any] = {"scaling": settings.scaling, "classifier": settings.learner}
    if settings.strategy:
        if len(settings.strategy) > 1:
            raise UserError("a job has one --strategy; to compare several, run it once for each")
        strategy = parse_strategy("".join(settings.strategy[0].split()))
        options |= {"strategy": strategy.name, "params": strategy.model_dump(exclude_unset=True)}
    if settings.describe:
        options["descriptions"] = parse_descriptions(settings.describe)
    return options


def _describe_data(inputs: Inputs, goal: Complete | Find, answers: NDArray[Any], labels: list[str]) -> str:
    kind = inputs.dataset.kind
    text = f"{len(labels):,} rows {kind.extent(labels)}"
    if len(answers) < len(labels):
        text += f"; {len(answers):,} sampled"
    if isinstance(goal, Find):
        text += f"; {counted(int(kind.have(answers, goal.wanted).sum()), 'row')} to find"
    return text


def _replay(
    connect: "partial[Client]",
    features: Any,
    answers: NDArray[Any],
    goal: Complete | Find,
    options: dict[str, Any],
    seed: int,
) -> list[Step]:
    try:
        with connect() as client:
            return list(replay_job(client, features, answers, goal, seed=seed, **options))
    except QueryPickError as error:
        raise UserError(f"the job with seed {seed} failed: {error}") from None


def _each_seed(
    job: "partial[list[Step]]", seeds: int, settings: Simulation, messages: Messages
) -> Iterator[list[Step]]:
    parallel = Parallel(n_jobs=min(settings.jobs or seeds, seeds, cpu_limit()), return_as="generator")
    with progress_reporter(messages.animated) as show:
        for done, steps in enumerate(parallel(map(delayed(job), range(seeds))), 1):
            if show:
                show("replaying", done, seeds)
            yield steps


def _print(title: str, cells: Cells) -> None:
    print_lines([title])
    print_table([Column(heading, justify="right", no_wrap=True) for heading in cells[0]], cells[1:])
