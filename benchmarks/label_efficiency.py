"""How many labels each strategy saves on the suite, beside scikit-activeml's on the same splits.

    python -m benchmarks.label_efficiency DATA [STRATEGY ...]

docs/label-efficiency.md gives the protocol, and says how to prepare DATA.
"""

import argparse
from pathlib import Path

from benchmarks import suite_report
from benchmarks.curve_store import CurveStore
from benchmarks.options import benchmark_parser
from benchmarks.peers import PEERS
from benchmarks.suite import GROUPS, load_task
from benchmarks.usbf_variants import VARIANTS
from querypick.simulation import Selector, StrategySelector, Trial, parse_strategy, pick_at_random

HEADLINE = ["auto", "usbf", "bhattacharyya", "margin", *PEERS]


def make_selector(name: str) -> Selector:
    special = {"random": pick_at_random, **PEERS, **VARIANTS}
    return special.get(name) or StrategySelector(parse_strategy(name))


def run_suite(store: CurveStore, strategy: str, options: argparse.Namespace) -> None:
    selector = make_selector(strategy)
    for title in options.groups:
        group = GROUPS[title]
        seeds = range(min(group.seeds, options.seeds or group.seeds))
        for name in group.sets:
            if options.redo and strategy in options.strategies:
                store.forget(name, strategy)
            task = load_task(options.data, name)
            trials = [Trial(task, group.plan, selector, group.learner, seed) for seed in seeds]
            store.run(name, strategy, trials, options.jobs)


def parse_options() -> argparse.Namespace:
    parser = benchmark_parser(__doc__, "suite")
    parser.add_argument("strategies", nargs="*", default=HEADLINE, help="NAME or NAME:PARAM=VALUE,...")
    parser.add_argument("--groups", nargs="*", choices=GROUPS, default=list(GROUPS), help="the groups to run")
    parser.add_argument("--seeds", type=int, help="run at most this many seeds")
    parser.add_argument("--redo", action="store_true", help="discard the named strategies' stored curves")
    parser.add_argument("--against", nargs="+", default=[], help="also print gains over these strategies")
    parser.add_argument("--by-set", action="store_true", help="also print each set's figures")
    parser.add_argument("--picture", type=Path, help="draw the learning curves into this file")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    store = CurveStore(options.results)
    drawn = ["auto", "margin", *PEERS] if options.picture else []
    strategies = list(dict.fromkeys([*options.strategies, *options.against, *drawn, "random"]))
    for strategy in strategies:
        run_suite(store, strategy, options)
    for rival in ["random", *options.against]:
        suite_report.print_gains(store, options.strategies, rival)
    suite_report.print_labels(store, strategies)
    if options.by_set:
        suite_report.print_sets(store, strategies)
    if options.picture:
        suite_report.save_picture(store, list(PEERS), options.picture)


if __name__ == "__main__":
    main()
