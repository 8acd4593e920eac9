"""The labeling loop, with the answers read from the data instead of asked of a person."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from joblib import Parallel, delayed

from querypick.common import choices
from querypick.simulation.measures import MEASURES
from querypick.simulation.splits import Plan, Task, make_split
from querypick.strategies.numerics.arrays import Floats, Indices, Labels, Matrix
from querypick.strategies.run import single_threaded_blas

Model = Callable[[Matrix], Floats]
"""Rows to class probabilities, with a column for every class or tag of the task; or rows to values."""

Learner = Callable[[Task, int, int], Model]
"""(labeled rows, class count, seed) to a model."""


@dataclass(frozen=True, kw_only=True)
class Round:
    """All that a selector may see: never the test set, nor the labels of unlabeled rows."""

    unlabeled: Matrix
    labeled: Matrix
    labels: Labels
    probabilities: Floats
    """What the learner's `Model` gives."""
    labeled_probabilities: Floats
    previous_predictions: Indices | None
    batch_size: int
    """With a budget, it is only an upper bound."""
    seed: int
    kind: choices.Task = "classification"
    costs: Floats | None = None
    budget: float | None = None


@dataclass(frozen=True)
class Choice:
    indices: Indices
    """Rows of the round's `unlabeled`."""
    notes: Mapping[str, float | None] = field(default_factory=dict)
    """Figures to keep with the curve, such as progress signals."""


Selector = Callable[[Round], Choice]


@dataclass(frozen=True)
class Curve:
    """The task's measure on the test set, at the start and after each round.

    `notes[i]` was made with `labels[i]` labels.
    """

    labels: list[int]
    accuracy: list[float]
    notes: list[dict[str, float | None]]
    spent: list[float] = field(default_factory=list)
    """What the labels cost, under a budget."""


@dataclass(frozen=True)
class Trial:
    task: Task
    plan: Plan
    selector: Selector
    learner: Learner
    seed: int


def replay(trial: Trial) -> Curve:
    # Rounds are too small to gain from threads, and one thread gives the same bits on any number of cores.
    with single_threaded_blas():
        return _replay(trial)


def _replay(trial: Trial) -> Curve:
    task, plan = trial.task, trial.plan
    costs = np.ones(len(task.labels)) if task.costs is None else task.costs
    split = make_split(task.labels, plan, trial.seed, costs)
    costs = costs[split.pool]
    pool, answers = task.features[split.pool], task.labels[split.pool]
    test, truth = task.features[split.test], task.labels[split.test]
    round_seeds = np.random.SeedSequence(trial.seed).generate_state(plan.rounds) >> 1
    curve = Curve([], [], [])

    def fit_and_score(rows: Indices) -> Model:
        model = trial.learner(
            Task(pool[rows], answers[rows], pool, kind=task.kind), task.class_count, trial.seed
        )
        curve.labels.append(len(rows))
        curve.accuracy.append(MEASURES[task.kind](model(test), truth))
        if plan.budget is not None:
            curve.spent.append(math.fsum(costs[rows]))
        return model

    known, predictions = split.start, None
    for periods, seed in enumerate(round_seeds, 2):
        probabilities = fit_and_score(known)(pool)
        unknown = np.delete(np.arange(len(answers)), known)
        budget = None if plan.budget is None else periods * plan.budget - curve.spent[-1]
        if budget is not None and (budget <= 0 or budget < costs[unknown].min(initial=np.inf)):
            curve.notes.append({})
            continue
        state = Round(
            unlabeled=pool[unknown],
            labeled=pool[known],
            labels=answers[known],
            probabilities=probabilities[unknown],
            labeled_probabilities=probabilities[known],
            previous_predictions=None if predictions is None else predictions[unknown],
            batch_size=plan.batch_size if budget is None else len(unknown),
            seed=int(seed),
            kind=task.kind,
            costs=None if budget is None else costs[unknown],
            budget=budget,
        )
        choice = trial.selector(state)
        _check(choice.indices, state)
        curve.notes.append(dict(choice.notes))
        known = np.concatenate([known, unknown[choice.indices]])
        predictions = probabilities.argmax(axis=1) if task.kind == "classification" else None
    fit_and_score(known)
    return curve


def _check(picks: Indices, state: Round) -> None:
    if state.costs is None or state.budget is None:
        if not len(picks) == len(set(picks)) == state.batch_size:
            raise ValueError(f"the selector must return {state.batch_size} distinct rows")
    elif len(picks) > len(set(picks)) or math.fsum(state.costs[picks]) > state.budget * (1 + 1e-9):
        raise ValueError(f"the selector must return distinct rows that cost at most {state.budget:g}")


def replay_all(trials: Iterable[Trial], jobs: int = 1) -> Iterator[Curve]:
    """Yield the trials' curves in order, using `jobs` processes (-1: one per core)."""
    yield from Parallel(n_jobs=jobs, return_as="generator")(delayed(replay)(trial) for trial in trials)
