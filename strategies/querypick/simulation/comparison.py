"""Several selectors on one task, each against random labeling on the same splits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from querypick.common.errors import InvalidInput
from querypick.simulation.measures import MEASURES, Measure
from querypick.simulation.replay import Curve, Learner, Selector, Trial, replay_all
from querypick.simulation.selectors import pick_at_random
from querypick.simulation.splits import Plan, Task
from querypick.simulation.statistics import Estimate, areas, estimate, labels_to_match
from querypick.strategies.numerics.arrays import Floats

BASELINE = "random"
FEWEST_ROWS = 20
MANY_CLASSES = 30


@dataclass(frozen=True)
class Summary:
    """One selector's figures. Shares are percentages, and gains are in the measure's `gain_unit`."""

    name: str
    area: Estimate
    final: Estimate
    gain: Estimate | None
    """None for the baseline."""
    labels_needed: float | None
    """Or their cost, to reach the baseline's final score; None if it never did."""
    saved: float | None
    """The share of labels saved, against those that the baseline needed to first get there."""

    @property
    def verdict(self) -> str:
        if self.gain is None:
            return "baseline"
        if self.gain.low > 0:
            return "better"
        return "worse" if self.gain.high < 0 else "unclear"


@dataclass(frozen=True)
class Comparison:
    labels: Sequence[float]
    """At each point. Under a budget, it is what they may have cost by then."""
    accuracy: Mapping[str, Floats]
    """By selector, the baseline among them: seeds x points of the measure."""
    measure: Measure = MEASURES["classification"]
    budgeted: Mapping[str, Sequence[Curve]] = field(default_factory=dict)
    """Under a budget, each seed's curve, since the labels that it buys differ."""

    def summaries(self) -> list[Summary]:
        """Best area first."""
        return sorted(
            map(self._summarise, self.accuracy), key=lambda summary: -self.measure.sign * summary.area.mean
        )

    def _summarise(self, name: str) -> Summary:
        accuracy, baseline = self.accuracy[name], self.accuracy[BASELINE]
        sign, scale = self.measure.sign, self.measure.scale
        needed = labels_to_match(self.labels, sign * accuracy, sign * baseline)
        # A flat or noisy baseline reaches its own final accuracy early, and that is no saving of ours.
        baseline_needed = labels_to_match(self.labels, sign * baseline, sign * baseline)
        return Summary(
            name,
            area=estimate(scale * accuracy.mean(axis=1)),
            final=estimate(scale * accuracy[:, -1]),
            gain=None if name == BASELINE else estimate(areas(self.measure.gains(accuracy, baseline))),
            labels_needed=needed,
            saved=1 - needed / baseline_needed if needed and baseline_needed else None,
        )


def compare(
    task: Task,
    plan: Plan,
    selectors: Mapping[str, Selector],
    learner: Learner,
    seeds: int,
    *,
    jobs: int = 1,
    on_trial: Callable[[int], object] = lambda done: None,
) -> Comparison:
    """Replay each selector, and the baseline, on seeds 0 to `seeds` - 1."""
    selectors = {**selectors, BASELINE: pick_at_random}
    trials = (Trial(task, plan, one, learner, seed) for seed in range(seeds) for one in selectors.values())
    curves = []
    for curve in replay_all(trials, jobs):
        curves.append(curve)
        on_trial(len(curves))
    accuracy = np.array([curve.accuracy for curve in curves]).reshape(seeds, len(selectors), -1)
    scores = {name: accuracy[:, at] for at, name in enumerate(selectors)}
    if plan.budget is None:
        return Comparison(curves[0].labels, scores, MEASURES[task.kind])
    budgeted = {name: curves[at :: len(selectors)] for at, name in enumerate(selectors)}
    allowed = [plan.budget * periods for periods in range(1, plan.rounds + 2)]
    return Comparison(allowed, scores, MEASURES[task.kind], budgeted)


def check_classes(rows: int, classes: int | None) -> None:
    """Values and tags have no number of `classes`."""
    if rows < FEWEST_ROWS:
        raise InvalidInput("label", f"{rows} rows are labeled, and a simulation needs {FEWEST_ROWS}")
    if classes is not None and classes < 2:
        raise InvalidInput(
            "label",
            "every row has the same label, and a simulation needs two classes, values or sets of tags",
        )
    if classes is not None and classes > rows / 2:
        raise InvalidInput("label", f"{classes} different values in {rows} rows do not look like classes")


def make_plan(
    rows: int,
    classes: int | None,
    *,
    pool_limit: int,
    batch_size: int | None = None,
    rounds: int | None = None,
) -> Plan:
    """A plan that fits the data. Unset values grow with the classes, and shrink to fit a small pool."""
    check_classes(rows, classes)
    pool = Plan(batch_size=1, rounds=1, pool_limit=pool_limit).pool_size(rows)
    usual_batch, usual_rounds = (
        (5, 19) if classes == 2 else (10, 19) if (classes or 0) <= MANY_CLASSES else (50, 11)
    )
    # Every strategy ends with the same rows if the pool runs dry, so leave a third of it unlabeled.
    room = pool * 2 // 3
    batch_size = batch_size or max(1, min(usual_batch, room // (1 + (rounds or 9))))
    rounds = rounds or max(1, min(usual_rounds, room // batch_size - 1))
    plan = Plan(batch_size=batch_size, rounds=rounds, pool_limit=pool_limit)
    if (budget := plan.start_size + rounds * batch_size) > pool:
        problem = f"the start and {rounds} x {batch_size} picks need {budget} rows, but the pool has {pool}"
        raise InvalidInput("rounds", problem)
    return plan
