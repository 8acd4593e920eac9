"""How time and memory grow: a million rows, a batch of 5,000, and 50,000 labels."""

import argparse
from collections.abc import Iterable, Iterator
from itertools import chain

from benchmarks.markdown import print_table
from benchmarks.speed.measuring import median_seconds, ours, without_blas_overrides
from benchmarks.speed.workload import Workload, gaussians
from querypick.strategies import STRATEGIES

CLASS_COUNTS = (2, 10, 100)


def million(_strategies: list[str]) -> None:
    load = gaussians(rows=1_000_000, columns=384)
    product, cost = median_seconds(load.bare_product), ours(**load.arguments())
    size = load.unlabeled.nbytes
    print_table(
        "`auto` on 1,000,000 x 384",
        ["Time", "Bare product", "Ratio", "Server's peak", "Matrix", "Ratio"],
        [
            [
                cost.time,
                f"{product:.2f} s",
                f"{cost.seconds / product:.1f}x",
                cost.memory,
                f"{size / 1e6:,.0f} MB",
                f"{cost.peak_bytes / size:.2f}x",
            ]
        ],
    )


def growth(strategies: list[str]) -> None:
    pairs = [[gaussians(rows, classes=classes) for rows in (100_000, 1_000_000)] for classes in CLASS_COUNTS]

    def cell(name: str, loads: list[Workload]) -> str:
        # The fastest run: a virtual machine's first touch of a gigabyte can take longer than the call.
        small, large = (ours(summary=min, strategy=name, **load.arguments()) for load in loads)
        ratios = f"{large.seconds / small.seconds:.1f}x, {large.peak_bytes / small.peak_bytes:.1f}x"
        return f"{large.seconds:.1f} s, {large.peak_bytes / 1e9:.1f} GB ({ratios})"

    print_table(
        "1,000,000 x 128: time and memory (and their ratios to 100,000 rows)",
        ["Strategy", *(f"{classes} classes" for classes in CLASS_COUNTS)],
        chain(
            [_floors(large for _, large in pairs)],
            ([f"`{name}`", *(cell(name, loads) for loads in pairs)] for name in strategies),
        ),
    )


def extremes(strategies: list[str]) -> None:
    loads = gaussians(batch_size=5000), gaussians(labeled=50_000)

    def rows() -> Iterator[list[str]]:
        yield _floors(loads)
        for name in strategies:
            costs = [ours(1, strategy=name, **load.arguments()) for load in loads]
            yield [f"`{name}`", *(f"{cost.seconds:.1f} s, {cost.memory}" for cost in costs)]

    print_table("100,000 x 128, 10 classes", ["Strategy", "Batch of 5,000", "50,000 labels"], rows())


def _floors(loads: Iterable[Workload]) -> list[str]:
    return ["Bare product", *(f"{median_seconds(load.bare_product):.1f} s" for load in loads)]


PARTS = {"million": million, "growth": growth, "extremes": extremes}


def main() -> None:
    without_blas_overrides()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--strategies", nargs="+", choices=STRATEGIES, default=list(STRATEGIES))
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options.strategies)


if __name__ == "__main__":
    main()
