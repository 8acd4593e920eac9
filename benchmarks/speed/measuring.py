"""One way to time both sides."""

import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from benchmarks.server_process import serving, watching_memory
from querypick.client import Client

REPEATS = 5
REPEAT_SECONDS = 8.0
_BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int
    exact: bool = True

    @property
    def time(self) -> str:
        return f"{self.seconds * 1000:.0f} ms" if self.seconds < 0.1 else f"{self.seconds:.2f} s"

    @property
    def memory(self) -> str:
        return f"{self.peak_bytes / 1e6:,.0f} MB"


def without_blas_overrides() -> None:
    """Restarts the benchmark without settings that would hold OpenBLAS to slower kernels."""
    if any(name in os.environ for name in _BLAS_OVERRIDES):
        environment = {name: value for name, value in os.environ.items() if name not in _BLAS_OVERRIDES}
        os.execve(sys.executable, sys.orig_argv, environment)


def timings(work: Callable[[], object], repeats: int = REPEATS) -> list[float]:
    """The seconds of up to `repeats` runs. Slow work is not repeated."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < REPEAT_SECONDS:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return times


def median_seconds(work: Callable[[], object]) -> float:
    return statistics.median(timings(work))


def ours(
    repeats: int = REPEATS, summary: Callable[[list[float]], float] = statistics.median, **arguments: Any
) -> Cost:
    """A call through the SDK to a fresh server, upload included, with its processes' peak memory."""
    with serving() as server, Client(server.address) as client:
        client.strategies()
        replies = []
        with watching_memory(server.process.pid) as peak:
            seconds = summary(timings(lambda: replies.append(client.select(**arguments)), repeats))
        assert len(set(replies[0].indices)) == arguments["batch_size"]
        return Cost(seconds, peak.bytes, replies[0].exact)
