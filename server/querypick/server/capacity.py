"""How much work fits: the settings, or else the container's CPU and memory limits."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import joblib

from querypick.server.settings import Settings
from querypick.v1.sizes import MIB

_IDLE_PROCESS_BYTES = 300 * MIB
_LEAST_MEMORY = 64 * MIB
_MOST_RESERVE = 256 * MIB


@dataclass(frozen=True)
class Capacity:
    """What all calls together may use."""

    memory: int
    jobs: int
    threads: int

    @classmethod
    def of(cls, settings: Settings) -> "Capacity":
        """Fill in what the settings leave open."""
        cpus = joblib.cpu_count()  # heeds affinity and cgroup quotas
        return cls(
            memory=settings.max_memory_mb * MIB if settings.max_memory_mb else default_budget(memory_limit()),
            jobs=settings.max_jobs or cpus,
            threads=settings.threads or cpus,
        )

    @property
    def reserve(self) -> int:
        """Bytes that large calls leave for small ones."""
        return min(self.memory // 4, _MOST_RESERVE)

    @property
    def large_memory(self) -> int:
        """Bytes that large calls may use, and so the most for any one call."""
        return self.memory - self.reserve


def default_budget(limit: int) -> int:
    """The bytes that calls may use in a process that must stay under `limit`."""
    return max(int(0.8 * limit) - _IDLE_PROCESS_BYTES, _LEAST_MEMORY)


def memory_limit(root: Path = Path("/")) -> int:
    """The bytes of the machine, or of the tightest control group around this process."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")] if hasattr(os, "sysconf") else []
    for path in _limit_files(root):
        if path.is_file() and (text := path.read_text().strip()).isdigit():
            limits.append(int(text))
    return min(limits, default=8192 * MIB)


def _limit_files(root: Path) -> Iterator[Path]:
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.is_file() else ():
        _, controllers, name = line.split(":", 2)
        group = PurePosixPath(name.lstrip("/"))
        for folder in (group, *group.parents):
            if not controllers:
                yield root / "sys/fs/cgroup" / folder / "memory.max"
            elif "memory" in controllers.split(","):
                yield root / "sys/fs/cgroup/memory" / folder / "memory.limit_in_bytes"
