"""One `querypick simulate`: read the file, replay, print and write."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from rich.console import Console
from rich.table import Column
from rich.text import Text

from querypick.cli.connection import cache_dir
from querypick.cli.inputs import Inputs, Sources, Split, in_file_terms, read_inputs
from querypick.cli.parsing import UserError
from querypick.cli.simulate.options import Simulation
from querypick.cli.simulate.report import cells, conclusion, csv_columns, headings, render_csv, render_html
from querypick.cli.simulate.shared import (
    Results,
    check_answers,
    describe_features,
    input_warnings,
    sample_rows,
)
from querypick.cli.summary import amount
from querypick.cli.terminal import Messages, print_table
from querypick.client import QueryPickError
from querypick.client.progress import progress_reporter
from querypick.common.errors import InvalidInput
from querypick.common.phrases import counted
from querypick.features import ImageModel, TextModel, featurize
from querypick.files.table import Rows
from querypick.simulation import Plan, Selector, ServerClassifier, StrategySelector, Task, parse_strategy
from querypick.simulation.comparison import BASELINE, Comparison, compare, make_plan
from querypick.simulation.measures import MEASURES
from querypick.strategies import Run
from querypick.strategies.machine import cpu_limit
from querypick.strategies.space.scaling import normalise

# Seeds draw their splits from a sample this many times a split's size, which bounds time and memory.
SAMPLE_FACTOR = 10


@dataclass(frozen=True)
class Prepared:
    task: Task
    plan: Plan
    seeds: int
    description: dict[str, str]
    warnings: list[str]


def run_simulation(sources: Sources, settings: Simulation) -> None:
    measure = MEASURES[sources.kind.task]
    selectors = _selectors(settings.strategy or ("auto", measure.rival), settings)
    if settings.budget is not None and settings.batch_size is not None:
        raise UserError("give --budget or --batch-size, not both: strategies are compared at equal cost")
    has_costs = sources.cost is not None or settings.budget is not None
    results = Results(sources, settings, "simulation", csv_columns(measure, has_costs=has_costs))
    messages = Messages(quiet=settings.quiet)
    inputs = read_inputs(sources)
    prepared = _prepare(inputs, settings)
    for name, value in prepared.description.items():
        messages.note(f"{name}: {value}")
    for warning in prepared.warnings:
        messages.warn(warning)
    comparison = _compare(prepared, selectors, settings)
    _print_summary(comparison)
    page = render_html(
        comparison, title=sources.file.name, settings=prepared.description, warnings=prepared.warnings
    )
    results.write(render_csv(comparison), page, inputs)


def _selectors(given: Sequence[str], settings: Simulation) -> dict[str, Selector]:
    names = [name for text in given if (name := "".join(text.split())) != BASELINE]
    if not names:
        raise UserError(f"{BASELINE} is always simulated; name a strategy to compare with it")
    return {
        name: StrategySelector(parse_strategy(name), scaling="none", classifier=settings.learner)
        for name in names
    }


def _prepare(inputs: Inputs, settings: Simulation) -> Prepared:
    split = Split.by(inputs.dataset.labels)
    kind, classes = inputs.dataset.kind, check_answers(inputs, split)
    costs = inputs.costs_of(split.labeled)
    plan = _plan(len(split.labels), classes, costs, settings)
    labels = kind.encoded(split.labels)[1]
    kept = sample_rows(kind.strata(labels), SAMPLE_FACTOR * (plan.pool_limit + plan.test_limit))
    features, origin, warnings = _features(inputs, split.labeled[kept], settings)
    warnings += input_warnings(inputs, split)
    if classes and (share := max(Counter(split.labels).values()) / len(labels)) > 0.9:
        warnings.append(f"one class holds {share:.0%} of the rows, so accuracy says little about the others")
    # With two classes the gains are small and the runs cheap.
    seeds = settings.seeds or (30 if classes == 2 else 10)
    pool = plan.pool_size(len(kept))
    sampled = f"; {len(kept):,} sampled" if len(kept) < len(labels) else ""
    description = {
        "Data": f"{len(labels):,} rows {kind.extent(split.labels)}{sampled}",
        "Features": f"{features.shape[1]:,}, from {origin}",
        "Split": f"a pool of {pool:,} rows and a test set of {min(len(kept) - pool, plan.test_limit):,}, "
        f"drawn anew for each of {seeds} seeds",
        "Labels": f"{plan.start_size} at random, then {counted(plan.rounds, 'round')} of {plan.batch_size}",
        "Learner": settings.learner,
    }
    if plan.budget is not None:
        description["Labels"] = (
            f"a cost of {amount(plan.budget)} at random, then {counted(plan.rounds, 'round')} of that cost"
        )
    task = Task(features, labels[kept], kind=kind.task, costs=None if costs is None else costs[kept])
    return Prepared(task, plan, seeds, description, warnings)


def _plan(rows: int, classes: int | None, costs: np.ndarray | None, settings: Simulation) -> Plan:
    """A budget and a batch size stand for each other at the mean cost."""
    budget, mean = settings.budget, 1.0 if costs is None else float(costs.mean())
    if mean == 0:
        raise UserError("every row costs 0, so there is no cost to compare strategies by")
    if budget is not None and budget < (cheapest := 1.0 if costs is None else costs.min()):
        raise UserError(f"--budget {amount(budget)} buys no row; the cheapest costs {amount(cheapest)}")
    plan = make_plan(
        rows,
        classes,
        pool_limit=settings.pool_size or Plan.pool_limit,
        batch_size=settings.batch_size if budget is None else max(1, round(budget / mean)),
        rounds=settings.rounds,
    )
    usual = None if costs is None else float(f"{plan.batch_size * mean:.3g}")
    return replace(plan, budget=budget or usual)


def _features(inputs: Inputs, rows: Rows, settings: Simulation) -> tuple[np.ndarray, str, list[str]]:
    """The rows as the service would see them, where they came from, and warnings."""
    given, origin, scaling, warnings = inputs.features_of(rows), "embeddings", settings.scaling, []
    assert given is not None  # only a file with probabilities can lack features
    try:
        if isinstance(given, pd.DataFrame):
            model = TextModel(settings.embedding_model, cache_dir())
            table = featurize(
                given,
                overrides=inputs.column_types,
                text_model=model,
                image_model=ImageModel.from_environment(cache_dir()),
                scaling=scaling,
            )
            origin = describe_features(table.columns, table.encoder)
            given, scaling, warnings = table.unlabeled, "none", table.warnings
        features = normalise(given, given[:0], scaling, Run())[0]
    except InvalidInput as error:
        raise in_file_terms(QueryPickError.of(error), inputs, Split(rows, rows[:0], [])) from error
    return features, origin, warnings


def _compare(prepared: Prepared, selectors: dict[str, Selector], settings: Simulation) -> Comparison:
    total = (len(selectors) + 1) * prepared.seeds
    with progress_reporter(Messages(settings.quiet).animated) as show:
        return compare(
            prepared.task,
            prepared.plan,
            selectors,
            ServerClassifier(settings.learner),
            prepared.seeds,
            jobs=min(settings.jobs or total, total, cpu_limit()),
            on_trial=lambda done: show and show("replaying", done, total),
        )


def _print_summary(comparison: Comparison) -> None:
    first, *others = headings(comparison)
    numbers = (Column(heading, justify="right", no_wrap=True) for heading in others)
    rows = (cells(summary, comparison) for summary in comparison.summaries())
    print_table([Column(first, overflow="fold"), *numbers], rows)
    Console().print(Text(conclusion(comparison)), soft_wrap=True)
