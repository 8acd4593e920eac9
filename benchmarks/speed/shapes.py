"""Every strategy on pools of unusual shapes, beside one bare product of the pool with the labeled rows.

python -m benchmarks.speed.shapes [--shapes narrow sparse] [--strategies auto badge] [--default-model]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.markdown import print_table
from benchmarks.speed.measuring import without_blas_overrides
from benchmarks.speed.workload import Workload, gaussians, hashed_words
from querypick.engine import Query, select
from querypick.strategies import STRATEGIES, Run, make_strategy
from querypick.strategies.run import single_threaded_blas

SHAPES: dict[str, tuple[str, Callable[[], Workload]]] = {
    "narrow": ("500,000 x 8", partial(gaussians, 500_000, 8)),
    "wide": ("3,000 x 4,096, 300 labels", partial(gaussians, 3000, 4096, labeled=300)),
    "sparse": ("20,000 x 2^20 words, 500 labels", hashed_words),
    "classes": ("50,000 x 64, 100 classes", partial(gaussians, 50_000, 64, classes=100)),
    "labels": ("30,000 x 64, 20,000 labels", partial(gaussians, 30_000, 64, labeled=20_000)),
}


def cpu_seconds(work: Callable[[], object]) -> float:
    with single_threaded_blas():
        start = time.process_time()
        work()
        return time.process_time() - start


def main() -> None:
    without_blas_overrides()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--strategies", nargs="+", choices=STRATEGIES, default=list(STRATEGIES))
    parser.add_argument("--default-model", action="store_true", help="fit it, and send no probabilities")
    options = parser.parse_args()
    loads = [SHAPES[name][1]() for name in options.shapes]
    floors = [min(cpu_seconds(load.bare_product) for _ in range(2)) for load in loads]
    changes: dict[str, Any] = {"probabilities": None} if options.default_model else {}

    def work(strategy: str, load: Workload) -> Callable[[], object]:
        query = Query(strategy=make_strategy(strategy), **load.arguments() | changes)
        return partial(select, query, Run(threads=1))

    def row(strategy: str) -> list[str]:
        work(strategy, gaussians(200, 8, labeled=100, batch_size=1))()  # so that no import is timed
        times = [cpu_seconds(work(strategy, load)) for load in loads]
        cells = (
            f"{seconds:.2f} ({seconds / floor:.1f}x)" for seconds, floor in zip(times, floors, strict=True)
        )
        return [f"`{strategy}`", *cells]

    print_table(
        "CPU seconds in the engine, and their ratio to the bare product",
        ["Strategy", *(SHAPES[name][0] for name in options.shapes)],
        [["Bare product", *(f"{floor:.2f}" for floor in floors)], *map(row, options.strategies)],
    )


if __name__ == "__main__":
    main()
