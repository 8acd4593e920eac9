"""The server's memory estimate against the measured peak, for every kind of input. Needs Linux and glibc.

python -m benchmarks.memory [CASE ...]      # names or patterns, such as 'text*'

Each case runs at its usual size and at ten times that, on a fresh server that has served one tiny call of the
same kind. The peak is the most memory above that idle level, added up over the server's processes. A case
with a file runs the command instead. Exits non-zero unless every estimate is one to three times its peak.
"""

import argparse
import contextlib
import ctypes
import gc
import io
import json
import multiprocessing
import os
import pickle
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import grpc

from benchmarks.markdown import print_table
from benchmarks.memory_cases import CASES, Case
from benchmarks.server_process import cpu_seconds, family, peak_bytes, reset_peak, serving
from querypick.cli.main import app
from querypick.client import Client
from querypick.client.local import Local
from querypick.client.request import Request
from querypick.server.core.handler import Handler
from querypick.server.grpc.service import SERVICE_NAME
from querypick.server.runtime.workers.messages import WORKER_BYTES
from querypick.v1.service_pb2 import StreamSelectQueriesRequest
from querypick.v1.sizes import MIB

MOST_RATIO = 3
WARM_UP_ROWS = 60


class Measured(NamedTuple):
    peak: int
    estimate: int
    seconds: float


def idle_level() -> int:
    """Gives freed memory back, so that the call cannot hide in it, and starts a new high-water mark."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    reset_peak(os.getpid())
    return peak_bytes(os.getpid())


def record(name: str, rows: int, folder: Path) -> Path:
    """Writes the case's file, or else the messages that the SDK sends for it."""
    case = CASES[name]
    path, arguments = folder / f"{rows}{case.suffix}", case.arguments(rows)
    if case.suffix:
        case.save(arguments, path)
        return path

    def save(_: Local, request: Request, *unused: object) -> None:
        with path.open("wb") as file:
            for part in request.parts(None):
                pickle.dump(part.SerializeToString(), file)

    with mock.patch.object(Local, "call", save):
        (Client.local().review if case.reviews else Client.local().select)(**arguments)
    return path


def messages(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)
    yield StreamSelectQueriesRequest(end={}).SerializeToString()


def on_server(tiny: Path, path: Path, threads: int, reviews: bool) -> Measured:
    """Each process's own high-water mark is exact, where sampling their total would miss a brief peak."""
    with serving("--threads", str(threads)) as server, grpc.insecure_channel(server.address) as channel:
        call = channel.stream_stream(f"/{SERVICE_NAME}/Stream{'Review' if reviews else 'SelectQueries'}")
        deque(call(messages(tiny)), 0)
        marks = {process.pid: 0 for process in family(server.process.pid)}
        for pid in marks:
            reset_peak(pid)
        idle, start = sum(map(peak_bytes, marks)), cpu_seconds(server.process.pid)
        for _ in call(messages(path)):  # a worker may be retired once the last part has left it
            _note_peaks(marks)
        _note_peaks(marks)
        seconds = cpu_seconds(server.process.pid) - start
    line = [line for line in map(json.loads, server.log) if line["event"] == "call"][-1]
    # A page that a worker copies from its parent is resident before and after, so no mark shows it.
    return Measured(sum(marks.values()) - idle + WORKER_BYTES, line["estimated_mb"] * MIB, seconds)


def _note_peaks(marks: dict[int, int]) -> None:
    for pid in marks:
        with contextlib.suppress(OSError, TypeError):
            marks[pid] = peak_bytes(pid)


def command(path: Path, threads: int) -> Measured:
    """All of `querypick select`, the reading of the file included."""
    idle, start = idle_level(), time.process_time()
    with (
        mock.patch.dict("os.environ", QUERYPICK_THREADS=str(threads), QUERYPICK_CACHE_DIR="none"),
        mock.patch.object(Handler, "run", autospec=True, side_effect=Handler.run) as run,
        contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())),
    ):
        app(["select", str(path), "--label", "label", "--quiet"], standalone_mode=False)
    estimate = run.call_args.args[1].claim.memory
    return Measured(peak_bytes(os.getpid()) - idle, estimate, time.process_time() - start)


def measure(name: str, tiny: Path, path: Path, threads: int) -> Measured:
    if not CASES[name].suffix:
        return on_server(tiny, path, threads, CASES[name].reviews)
    command(tiny, threads)
    return command(path, threads)


def in_child(work: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(work, *arguments).result()


def run_case(name: str, rows: int, threads: int) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        tiny, path = (in_child(record, name, count, Path(folder)) for count in (WARM_UP_ROWS, rows))
        measured: Measured = in_child(measure, name, tiny, path, threads)
    return measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=["*"], help=f"of: {', '.join(CASES)}")
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10], help="multiples of the usual size")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    names = [name for name in CASES if any(fnmatch(name, pattern) for pattern in options.cases)]
    if not names:
        parser.error("no case has such a name")
    misses = []

    def row(name: str, case: Case, times: int) -> list[str]:
        rows = case.rows * times
        peak, estimate, seconds = run_case(name, rows, options.threads)
        if not peak <= estimate <= MOST_RATIO * peak:
            misses.append(f"{name} at {rows:,} rows")
        sizes = (f"{size / MIB:,.0f}" for size in (peak, estimate))
        return [name, f"{rows:,}", *sizes, f"{estimate / peak:.2f}", f"{seconds:.1f}"]

    print_table(
        "Memory",
        ["Case", "Rows", "Peak (MiB)", "Estimate (MiB)", "Ratio", "CPU (s)"],
        (row(name, CASES[name], times) for name in names for times in options.times),
    )
    if misses:
        sys.exit(f"the estimate misses for {'; '.join(misses)}")


if __name__ == "__main__":
    main()
