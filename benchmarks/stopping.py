"""How the progress signals track test accuracy, and what stopping on kappa costs.

    python -m benchmarks.stopping DATA

`auto` labels each set of the suite for three times the suite's rounds, or until a third of the pool is left.
"""

import argparse
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import spearmanr

from benchmarks.curve_store import CurveStore
from benchmarks.markdown import print_table
from benchmarks.options import benchmark_parser
from benchmarks.suite import GROUPS, Group, load_task
from querypick.simulation import Curve, StrategySelector, Trial, parse_strategy

SIGNALS = ("ambiguity", "unexplored", "kappa")
THRESHOLDS = (0.9, 0.95, 0.98)
WINDOW = 3


def run_group(group: Group, options: argparse.Namespace) -> list[Curve]:
    store, selector = CurveStore(options.results), StrategySelector(parse_strategy("auto"), signals=True)
    for name in group.sets:
        task, plan = load_task(options.data, name), group.plan
        room = plan.pool_size(len(task.labels)) * 2 // 3 // plan.batch_size - 1
        plan = replace(plan, rounds=min(3 * plan.rounds, room))
        trials = [Trial(task, plan, selector, group.learner, seed) for seed in range(options.seeds)]
        store.run(name, "auto", trials, options.jobs)
    return [curve for name in group.sets for curve in store.curves(name, "auto")[: options.seeds]]


def signal(curve: Curve, name: str) -> np.ndarray:
    """The signal at each point but the last; NaN where there is none yet."""
    return np.array([notes[name] for notes in curve.notes], dtype=float)


def still_to_gain(curve: Curve) -> np.ndarray:
    """Points between each point's accuracy and the run's last."""
    return 100 * (curve.accuracy[-1] - np.array(curve.accuracy))


def stop_on_kappa(curve: Curve, threshold: float) -> int:
    """The first point that ends WINDOW rounds in a row at or above the threshold, or else the last."""
    steady = sliding_window_view(signal(curve, "kappa") >= threshold, WINDOW).all(axis=1)
    return int(steady.argmax()) + WINDOW - 1 if steady.any() else len(curve.notes)


def correlations(curves: list[Curve]) -> list[str]:
    """Within a run: each signal against accuracy. Across runs: against what is still to gain."""
    cells = []
    for name in SIGNALS:
        within = [spearmanr(signal(one, name)[1:], one.accuracy[1:-1]).statistic for one in curves]
        values = np.concatenate([signal(one, name)[1:] for one in curves])
        across = spearmanr(values, np.concatenate([still_to_gain(one)[1:-1] for one in curves])).statistic
        cells.append(f"{np.nanmedian(within):+.2f} / {across:+.2f}")
    return cells


def rule_outcome(curves: list[Curve], threshold: float) -> list[str]:
    stops = [(curve, stop_on_kappa(curve, threshold)) for curve in curves]
    used = np.mean([curve.labels[at] / curve.labels[-1] for curve, at in stops])
    forgone = [still_to_gain(curve)[at] for curve, at in stops]
    fixed = [np.interp(used * curve.labels[-1], curve.labels, still_to_gain(curve)) for curve in curves]
    return [
        f"{np.mean([at < len(curve.notes) for curve, at in stops]):.0%}",
        f"{used:.0%}",
        *(f"{np.mean(points):.1f} ({np.quantile(points, 0.9):.1f})" for points in (forgone, fixed)),
    ]


def main() -> None:
    parser = benchmark_parser(__doc__, "stopping")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    runs = {title: run_group(group, options) for title, group in GROUPS.items()}
    print_table(
        "Spearman's correlation: with accuracy within a run / with the points still to gain across runs",
        ["Group", *SIGNALS],
        ([title, *correlations(curves)] for title, curves in runs.items()),
    )
    print_table(
        f"Stop after {WINDOW} rounds in a row with kappa at or above the threshold",
        [
            "Group",
            "Threshold",
            "Runs stopped",
            "Labels used",
            "Points forgone (90th percentile)",
            "Fixed budget",
        ],
        (
            [title, threshold, *rule_outcome(curves, threshold)]
            for title, curves in runs.items()
            for threshold in THRESHOLDS
        ),
    )


if __name__ == "__main__":
    main()
