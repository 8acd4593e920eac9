"""A real `querypick serve` in a process of its own, on a free loopback port."""

import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

WITH_HTTP = ("--http-port", "0")


@dataclass(frozen=True)
class ServerProcess:
    address: str
    process: subprocess.Popen[str]
    http_address: str | None  # only with WITH_HTTP among the options


@contextmanager
def serving(*options: str) -> Iterator[ServerProcess]:
    command = [str(Path(sys.executable).with_name("querypick")), "serve", *options]
    environment = {**os.environ, "QUERYPICK_PORT": "0"}  # unless the options name a port
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        draining = threading.Thread(target=lambda: all(process.stderr))  # keeps its log flowing
        try:
            first = process.stderr.readline()
            if not first.startswith("{"):
                raise RuntimeError(f"the server did not start: {first}")
            listening = json.loads(first)
            http_address = f"127.0.0.1:{listening['http_port']}" if "http_port" in listening else None
            draining.start()
            yield ServerProcess(listening["address"], process, http_address)
        finally:
            process.terminate()
            if draining.is_alive():
                draining.join()


def peak_bytes(pid: int) -> int:
    """The most memory that the process has held since it started, or since `reset_peak`."""
    return 1024 * int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def reset_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")
