"""How much work fits, by the settings or else the container's limits, and one call's share of it."""

from dataclasses import dataclass

from querypick.server.settings import ServerSettings
from querypick.v1.sizes import MIB

LARGE_LANE = "large"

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
    def of(cls, settings: ServerSettings) -> "Capacity":
        """Fill in what the settings leave open."""
        # It brings in the engine, which a server's front process does without.
        from querypick.strategies.machine import cpu_limit, memory_limit

        cpus = cpu_limit()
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


@dataclass(frozen=True)
class Claim:
    """Memory, and a job slot if `strategy` is set."""

    memory: int = 0
    large: bool = False
    strategy: str | None = None

    @property
    def lane(self) -> str | None:
        """Where the job slot is taken from."""
        return LARGE_LANE if self.large and self.strategy else self.strategy


def default_budget(limit: int) -> int:
    """The bytes that calls may use in a process that must stay under `limit`."""
    return max(int(0.8 * limit) - _IDLE_PROCESS_BYTES, _LEAST_MEMORY)
