"""querypick through its SDK, beside scikit-activeml and scikit-learn in their own process."""

import argparse
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from benchmarks.markdown import print_table
from benchmarks.speed.measuring import ours, without_blas_overrides
from benchmarks.speed.peers import NEIGHBOUR_SEARCHES, peer
from benchmarks.speed.workload import Workload, banking77, gaussians

TEN_CLASSES = partial(gaussians, classes=10)
TWO_CLASSES = partial(gaussians, classes=2)
TEN_THOUSAND = partial(gaussians, rows=10_000)
SMALL = partial(gaussians, rows=2000, columns=32, classes=2, labeled=100, batch_size=10)
ALONE = {"unlabeled": None, "labeled": None, "labels": None}


@dataclass(frozen=True)
class Case:
    strategy: str
    note: str
    rival: str
    workload: Callable[[], Workload]
    options: Mapping[str, object] = field(default_factory=dict)


CASES = (
    Case("usbf", "2 classes", NEIGHBOUR_SEARCHES, TWO_CLASSES),
    Case("usbf", "", NEIGHBOUR_SEARCHES, TEN_CLASSES),
    Case("usbf", "every row's masses", NEIGHBOUR_SEARCHES, TEN_CLASSES, {"score_pool": True}),
    Case("diversity", "", "CoreSet", TEN_CLASSES),
    Case("badge", "", "Badge", TEN_CLASSES),
    Case("auto", "", "Badge", TEN_CLASSES),
    Case("bhattacharyya", "", "Badge", TEN_CLASSES),
    Case("margin", "probabilities alone", "UncertaintySampling", TEN_CLASSES, ALONE),
    Case("herding", "10,000 rows", "MaxHerding", TEN_THOUSAND),
    Case("quire", "2,000 x 32", "Quire", SMALL),
    Case("expected_error", "2,000 x 32", "MonteCarloEER", SMALL),
)


def real_cases(folder: Path) -> list[Case]:
    """Badge is left out: its gradients would take 2.9 GB here, and minutes for each batch."""
    workload = partial(banking77, folder)
    return [
        Case("usbf", "every row's masses", NEIGHBOUR_SEARCHES, workload, {"score_pool": True}),
        Case("diversity", "", "CoreSet", workload),
        Case("auto", "", "MaxHerding", workload),
        Case("herding", "", "MaxHerding", workload),
        Case("margin", "probabilities alone", "UncertaintySampling", workload, ALONE),
    ]


def compare(cases: list[Case]) -> Iterator[list[str]]:
    peer_once = cache(peer)
    for case in cases:
        mine = ours(**case.workload().arguments() | {"strategy": case.strategy, **case.options})
        theirs = peer_once(case.rival, case.workload)
        name = f"`{case.strategy}`" + (f", {case.note}" if case.note else "")
        ratio = f"{theirs.seconds / mine.seconds:.1f}x"
        exact = "yes" if mine.exact else "no"
        yield [name, exact, mine.time, mine.memory, case.rival, theirs.time, theirs.memory, ratio]


def main() -> None:
    without_blas_overrides()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with banking77.csv and banking77_minilm.npy")
    parser.add_argument("--strategies", nargs="+", help="only these of ours")
    options = parser.parse_args()
    tables = {"100,000 x 128, 10 classes, 1,000 labels, batch 100, unless noted": list(CASES)}
    if options.data:
        tables["Banking77: 12,083 x 384, 77 classes, 1,000 labels, batch 100"] = real_cases(options.data)
    for title, cases in tables.items():
        chosen = [case for case in cases if case.strategy in (options.strategies or [case.strategy])]
        print_table(
            title, ["Ours", "Exact", "Time", "Memory", "Peer", "Time", "Memory", "Ratio"], compare(chosen)
        )


if __name__ == "__main__":
    main()
