"""What a shortlist costs in label efficiency, on pools small enough to run without one too.

    python -m benchmarks.shortlists DATA

docs/label-efficiency.md says how to prepare DATA.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.markdown import print_table
from benchmarks.suite import GROUPS, load_task
from querypick.simulation import Selector, Trial, estimate, gains, replay
from querypick.simulation.selectors import StrategySelector, pick_at_random
from querypick.strategies import make_strategy

SETS = {"spambase": "binary", "letter_ij": "binary", "pendigits": "multi-class"}
STRATEGIES = ["variance_reduction", "expected_error", "quire", "graph_density", "bmdr", "spal"]
POOL_ROWS = 800
ROUNDS = 10


def accuracy(data: Path, selector: Selector, seeds: int) -> np.ndarray:
    """Seeds x points, averaged over the sets."""
    curves = []
    for name, title in SETS.items():
        task, group = load_task(data, name), GROUPS[title]
        plan = replace(group.plan, pool_limit=POOL_ROWS, rounds=ROUNDS)
        curves.append([replay(Trial(task, plan, selector, group.learner, s)).accuracy for s in range(seeds)])
    return np.mean(curves, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--seeds", type=int, default=6, help="paired seeds")
    parser.add_argument("--shortlist", type=int, default=160, help=f"rows, of the pool's {POOL_ROWS}")
    options = parser.parse_args()
    rows = []
    with threadpool_limits(1):
        random = accuracy(options.data, pick_at_random, options.seeds)
        for name in STRATEGIES:
            whole, short = (
                accuracy(
                    options.data, StrategySelector(make_strategy(name, {"shortlist": size})), options.seeds
                )
                for size in (POOL_ROWS, options.shortlist)
            )
            pairs = (whole, random), (short, random), (short, whole)
            rows.append([f"`{name}`", *(f"{estimate(gains(*pair)):+.1f}" for pair in pairs)])
    headings = ["Strategy", "Whole pool", f"Shortlist of {options.shortlist}", "Difference"]
    print_table("Gain over random, in points of accuracy", headings, rows)


if __name__ == "__main__":
    main()
