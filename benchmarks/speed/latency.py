"""Latency and throughput of small calls: 600 x 16, 40 labels, supplied probabilities and a batch of 10.

Each caller is a thread that sends its next call as soon as the last is answered. The versions and the numbers
of callers take turns, so that a change in the machine's speed falls on all alike.
"""

import argparse
import os
import pickle
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from benchmarks.markdown import print_table
from benchmarks.server_process import cpu_seconds, serving
from benchmarks.speed.measuring import without_blas_overrides
from benchmarks.speed.workload import gaussians

CROWDS = ((1, 1), (8, 1), (8, 8))  # callers, and the connections that they share
WARM_UP = 32


class Turn(NamedTuple):
    times: list[float]
    seconds: float
    cpu: tuple[float, float, float]  # of the callers, the server's first process, and its others


@contextmanager
def version(checkout: Path | None) -> Iterator[Callable[..., Turn]]:
    """A server and its callers, from this code or another checkout's. Gives what takes one turn."""
    environment = dict(os.environ)
    if checkout:
        folders = (checkout.resolve() / name for name in ("protos", "strategies", "server", "client"))
        environment["PYTHONPATH"] = os.pathsep.join(map(str, folders))
    command = [sys.executable, "-P", str(Path(__file__).with_name("callers.py"))]
    with (
        serving(environment=environment) as server,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as callers,
    ):

        def used() -> np.ndarray:
            front = sum(psutil.Process(server.process.pid).cpu_times()[:2])
            return np.array([front, cpu_seconds(server.process.pid) - front])

        def take_turn(*order: Any) -> Turn:
            before = used()
            pickle.dump((server.address, *order), callers.stdin)
            callers.stdin.flush()
            times, seconds, cpu = pickle.load(callers.stdout)
            return Turn(times, seconds, (cpu, *(used() - before)))

        yield take_turn


def rate(turns: list[Turn]) -> float:
    return float(np.median([len(turn.times) / turn.seconds for turn in turns]))


def cells(turns: list[Turn], alone: list[Turn]) -> list[str]:
    times = np.concatenate([turn.times for turn in turns])
    cpu = np.sum([turn.cpu for turn in turns], axis=0) / len(times)
    return [
        *(f"{1000 * seconds:.1f} ms" for seconds in np.quantile(times, [0.5, 0.99])),
        f"{rate(turns):.0f}",
        f"{rate(turns) / rate(alone):.2f}x",
        " + ".join(f"{1000 * seconds:.2f}" for seconds in cpu),
    ]


def main() -> None:
    without_blas_overrides()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, help="a checkout of another version, to time in turn")
    parser.add_argument("--strategies", nargs="+", default=["usbf", "auto", "margin"])
    parser.add_argument("--classes", type=int, default=2)
    parser.add_argument("--calls", type=int, default=320, help="in each turn")
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    load = gaussians(600, 16, options.classes, labeled=40, batch_size=10).arguments()
    checkouts = {"this": None, **({"release": options.release} if options.release else {})}

    def rows(strategy: str) -> Iterator[list[str]]:
        arguments, turns = {**load, "strategy": strategy}, defaultdict(list)
        for take_turn in versions.values():
            take_turn(arguments, *CROWDS[-1], WARM_UP)
        for _ in range(options.turns):
            for crowd in CROWDS:
                for name, take_turn in versions.items():
                    turns[name, crowd].append(take_turn(arguments, *crowd, options.calls))
        for name in versions:
            for crowd in CROWDS:
                measured = cells(turns[name, crowd], turns[name, CROWDS[0]])
                yield [f"`{strategy}`", name, *map(str, crowd), *measured]

    with ExitStack() as stack:
        versions = {name: stack.enter_context(version(checkout)) for name, checkout in checkouts.items()}
        header = ["Strategy", "Version", "Callers", "Connections", "p50", "p99", "Calls a second"]
        header += ["Ratio to one caller", "CPU ms a call: callers + front + workers"]
        print_table("Small calls", header, (row for name in options.strategies for row in rows(name)))


if __name__ == "__main__":
    main()
