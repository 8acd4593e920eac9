"""A real `querypick serve` on a free loopback port, and what its processes use together."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

WITH_HTTP = ("--http-port", "0")
SAMPLE_SECONDS = 0.01
CENSUS_SECONDS = 0.25


@dataclass(frozen=True)
class ServerProcess:
    address: str
    process: subprocess.Popen[str]
    http_address: str | None  # only with WITH_HTTP among the options
    log: deque[str]  # its last lines


@contextmanager
def serving(*options: str, environment: Mapping[str, str] = os.environ) -> Iterator[ServerProcess]:
    command = [str(Path(sys.executable).with_name("querypick")), "serve", *options]
    environment = {**environment, "QUERYPICK_PORT": "0"}  # unless the options name a port
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        log: deque[str] = deque(maxlen=16)
        draining = threading.Thread(target=log.extend, args=[process.stderr])  # keeps its log flowing
        try:
            first = process.stderr.readline()
            if not first.startswith("{"):
                raise RuntimeError(f"the server did not start: {first}")
            listening = json.loads(first)
            http_address = f"127.0.0.1:{listening['http_port']}" if "http_port" in listening else None
            draining.start()
            yield ServerProcess(listening["address"], process, http_address, log)
        finally:
            process.terminate()
            if draining.is_alive():
                draining.join()


def family(pid: int) -> list[psutil.Process]:
    """The process and all that descend from it."""
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def cpu_seconds(pid: int) -> float:
    """What the family has used, those of it that have ended included."""
    total = 0.0
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def resident_bytes(pid: int) -> int:
    """The family's memory, with a page that several processes share counted once (their total PSS)."""
    return sum(process.memory_info().rss - shared for process, shared in _census(pid).items())


@dataclass
class Peak:
    bytes: int = 0


@contextmanager
def watching_memory(pid: int) -> Iterator[Peak]:
    """The most of `resident_bytes` during the block.

    Finding the shared pages is slow, so that is done now and then, and the resident ones sampled often.
    """
    peak, done = Peak(), threading.Event()

    def watch() -> None:
        while not done.is_set():
            census, since = _census(pid), time.monotonic()
            with suppress(psutil.NoSuchProcess):
                while not done.is_set() and time.monotonic() - since < CENSUS_SECONDS:
                    now = sum(process.memory_info().rss - shared for process, shared in census.items())
                    peak.bytes = max(peak.bytes, now)
                    done.wait(SAMPLE_SECONDS)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
        peak.bytes = max(peak.bytes, resident_bytes(pid))


def _census(pid: int) -> dict[psutil.Process, int]:
    """Each process of the family, and the part of its resident bytes that is charged to others."""
    shared = {}
    for process in family(pid):
        with suppress(OSError, KeyError):  # it has ended
            text = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
            sizes = dict(re.findall(r"^(Rss|Pss):\s+(\d+)", text, re.MULTILINE))
            shared[process] = 1024 * (int(sizes["Rss"]) - int(sizes["Pss"]))
    return shared


def peak_bytes(pid: int) -> int:
    """The most memory that one process has held since it started, or since `reset_peak`."""
    return 1024 * int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def reset_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")
